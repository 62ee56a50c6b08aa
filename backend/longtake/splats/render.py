"""`longtake render`: the splats through the tracked camera, as the trainer sees them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

import numpy as np
import torch

from longtake.formats.splats import count_in
from longtake.geometry.extent import scene_depth
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice, Progress
from longtake.job.folder import Job
from longtake.job.recipe import REFIT
from longtake.job.result import Result
from longtake.splats.device import choose_device
from longtake.splats.memory import Allowance
from longtake.splats.scenery import Scenery
from longtake.splats.studio import Studio, to_image
from longtake.video.images import write_image

_STRETCH = 300  # frames that share one choice of splats, if not all fit


def studio_of(result: Result, shot: int, device: torch.device) -> Studio:
    """The conditions that a finished shot was trained under."""
    unit = scene_depth(result.track.world_from_camera[result.track.shot == shot], result.points[shot].positions)
    return Studio(device, result.blend == "linear", unit)


def render_frames(job: Job, folder: Path, frames: Sequence[int] | None, wanted: str, emit: Listener) -> None:
    """Write `<index>.png` at the footage's size for each of `frames`, or for all."""
    result = Result.read(job, needs_splats=True)
    track, every = result.track, range(len(result.track.times))
    frames = sorted(frames or every)
    if missing := [frame for frame in frames if frame not in every]:
        raise InputError(f"There is no frame {missing[0]}: the footage has frames 0 to {every[-1]}.")
    device = choose_device(wanted, lambda text: emit(Notice(text)))
    most = Allowance.claim(device, REFIT, track.pinhole).without_growth().gaussians()
    if is_partial := any(sum(map(count_in, paths)) > most for paths in result.splats):
        emit(Notice(f"Only {most:,} splats fit in memory, so each frame shows those that look largest."))
    folder.mkdir(parents=True, exist_ok=True)
    done = count(1)
    for (shot, _), group in groupby(frames, lambda frame: (int(track.shot[frame]), is_partial * frame // _STRETCH)):
        stretch = list(group)
        gaussians = Scenery(track.world_from_camera[stretch], device).load(result.splats[shot], most)
        studio = studio_of(result, shot, device)
        studio = replace(studio, blur=studio.blur * result.filter_width**2)
        for frame in stretch:
            camera_from_world = torch.from_numpy(np.linalg.inv(track.world_from_camera[frame]))
            render = studio.draw(gaussians, track.pinhole_at(frame), camera_from_world)
            write_image(folder / f"{frame:06d}.png", to_image(render.srgb()))
            emit(Progress("render", "Rendering", next(done) / len(frames)))
        del gaussians, render
