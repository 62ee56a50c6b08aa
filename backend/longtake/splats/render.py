"""`longtake render`: the splats through the tracked camera, as the trainer sees them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch

from longtake.geometry.extent import scene_depth
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice, Progress
from longtake.job.folder import Job
from longtake.job.result import Result
from longtake.splats.device import choose_device
from longtake.splats.gaussians import Gaussians
from longtake.splats.studio import Studio, to_image
from longtake.video.images import write_image


def stage_shot(result: Result, shot: int, device: torch.device) -> tuple[Gaussians, Studio]:
    """A finished shot's splats on a device, with the conditions that they were trained under."""
    unit = scene_depth(result.track.world_from_camera[result.track.shot == shot], result.points[shot].positions)
    return Gaussians.from_splats(result.splats[shot], device), Studio(device, result.blend == "linear", unit)


def render_frames(job: Job, folder: Path, frames: Sequence[int] | None, device: str, emit: Listener) -> None:
    """Write `<index>.png` at the footage's size for each of `frames`, or for all."""
    result = Result.read(job, needs_splats=True)
    track, every = result.track, range(len(result.track.times))
    frames = frames or every
    if missing := [frame for frame in frames if frame not in every]:
        raise InputError(f"There is no frame {missing[0]}: the footage has frames 0 to {every[-1]}.")
    staged = lru_cache(1)(partial(stage_shot, result, device=choose_device(device, lambda text: emit(Notice(text)))))
    folder.mkdir(parents=True, exist_ok=True)
    for done, frame in enumerate(frames, 1):
        gaussians, studio = staged(track.shot[frame])
        studio = replace(studio, blur=studio.blur * result.filter_width**2)
        camera_from_world = torch.from_numpy(np.linalg.inv(track.world_from_camera[frame]))
        render = studio.draw(gaussians, track.pinhole_at(frame), camera_from_world)
        write_image(folder / f"{frame:06d}.png", to_image(render.srgb()))
        emit(Progress("render", "Rendering", done / len(frames)))
