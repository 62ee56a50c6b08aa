"""`longtake render`: the splats through the tracked camera, as the trainer sees them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from longtake.formats.cameras import Pinhole
from longtake.formats.splats import count_in, read_chunks
from longtake.geometry.extent import scene_depth
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice, Progress
from longtake.job.folder import Job
from longtake.job.recipe import REFIT
from longtake.job.result import Result
from longtake.job.task import counted
from longtake.parallel import concurrently
from longtake.splats.device import choose_device
from longtake.splats.gaussians import Gaussians
from longtake.splats.memory import Allowance
from longtake.splats.scenery import Scenery
from longtake.splats.studio import Studio, to_image
from longtake.video.images import write_image

_STRETCH = 300  # frames that share one choice of splats, if not all fit
_SAMPLED = 64  # one splat in so many
_WRITERS = 16  # pictures in hand at once: a GPU draws one far faster than a core packs it


def studio_of(result: Result, shot: int, device: torch.device) -> Studio:
    """The conditions that a finished shot was trained under. If editing has left no points, splats stand in."""
    poses, positions = result.track.world_from_camera[result.track.shot == shot], result.points[shot].positions
    if not len(positions):
        chunks = (each for path in result.splats[shot] for each in read_chunks(path))
        positions = np.concatenate([positions, *(each.means[::_SAMPLED].copy() for each in chunks)])
    return Studio(device, result.blend == "linear", scene_depth(poses, positions) if len(positions) else 1.0)


def staged(
    result: Result, rows: Sequence[int], pinhole: Pinhole, device: torch.device, emit: Listener
) -> Iterator[tuple[list[int], Callable[[], Gaussians], Studio]]:
    """The track's ascending `rows` in stretches, each with a way to load its splats for pictures of that size."""
    track, most = result.track, Allowance.claim(device, REFIT, pinhole).without_growth().gaussians()
    if is_partial := any(sum(map(count_in, paths)) > most for paths in result.splats):
        emit(Notice(f"Only {most:,} splats fit in memory, so each frame shows those that look largest."))
    for (shot, _), group in groupby(rows, lambda row: (int(track.shot[row]), is_partial * row // _STRETCH)):
        stretch = list(group)
        load = partial(Scenery(track.world_from_camera[stretch], device).load, result.splats[shot], most)
        yield stretch, load, studio_of(result, shot, device)


def render_frames(job: Job, folder: Path, frames: Sequence[int] | None, wanted: str, emit: Listener) -> None:
    """Write `<index>.png` at the footage's size for each of the source's `frames`, or for all that were solved."""
    result = Result.read(job, needs_splats=True)
    track, every = result.track, range(result.track.start, result.track.start + len(result.track.times))
    if missing := [frame for frame in frames or () if frame not in every]:
        raise InputError(f"There is no frame {missing[0]}: the camera has frames {every[0]} to {every[-1]}.")
    if folder.is_file():
        raise InputError(f"'{folder}' is a file; the pictures need a folder.")
    if job.is_made_from(folder):
        raise InputError(f"'{folder}' holds the footage; choose another folder for the pictures.")
    rows = sorted({frame - track.start for frame in frames or every})
    device = choose_device(wanted, lambda text: emit(Notice(text)))
    folder.mkdir(parents=True, exist_ok=True)
    pictures = _pictures(result, rows, device, emit)
    drawn = counted(pictures, len(rows), lambda done: emit(Progress("render", "Rendering", done)))
    list(concurrently(lambda each: write_image(folder / f"{each[0]:06d}.png", each[1]), drawn, _WRITERS))


def _pictures(
    result: Result, rows: list[int], device: torch.device, emit: Listener
) -> Iterator[tuple[int, np.ndarray]]:
    """Each with its frame's number in the source."""
    track = result.track
    for stretch, load, studio in staged(result, rows, track.pinhole, device, emit):
        gaussians, studio = load(), replace(studio, blur=studio.blur * result.filter_width**2)
        for row in stretch:
            camera_from_world = torch.from_numpy(np.linalg.inv(track.world_from_camera[row]))
            render = studio.draw(gaussians, track.pinhole_at(row), camera_from_world)
            yield track.start + row, to_image(render.srgb())
        del gaussians, render
