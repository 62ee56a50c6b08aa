"""`longtake export`: splats for a program that may blend in another colour space."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.geometry.extent import camera_distances
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice, Progress
from longtake.job.folder import Job, replacing, shot_file
from longtake.job.recipe import REFIT
from longtake.job.result import Result
from longtake.job.task import throttled
from longtake.splats.device import choose_device
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.render import stage_shot
from longtake.splats.schedule import Schedule
from longtake.splats.studio import to_pixels
from longtake.splats.trainer import Trainer
from longtake.splats.views import View


def export_splats(job: Job, path: Path, blend: str, device: str, emit: Listener) -> None:
    if path.suffix.lower() != ".ply":
        raise InputError(f"'{path}' must end in .ply.")
    if job.publishes(path):
        raise InputError(f"'{path}' is a name that the job keeps for itself; choose another.")
    result = Result.read(job, needs_splats=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    for shot, splats in enumerate(result.splats):
        if blend != result.blend:
            splats = _refit(result, shot, choose_device(device, lambda text: emit(Notice(text))), emit).to_splats()
        with replacing(path.with_name(shot_file(path.stem, shot, path.suffix[1:]))) as temporary:
            splats.write(temporary)


def _refit(result: Result, shot: int, device: torch.device, emit: Listener) -> Gaussians:
    """Train a copy, blended the other way, on renders of the original. It needs no footage."""
    gaussians, studio = stage_shot(result, shot, device)

    def original(pose: np.ndarray, pinhole: Pinhole) -> Tensor:
        return to_pixels(studio.draw(gaussians, pinhole, torch.from_numpy(np.linalg.inv(pose))).srgb())

    poses = result.track.world_from_camera[result.track.keyframe & (result.track.shot == shot)]
    views = [View(index, pose, partial(original, pose)) for index, pose in enumerate(poses)]
    reach = camera_distances(poses, result.splats[shot].means)
    copy = Population.of(Gaussians(gaussians.table.clone()), np.zeros(len(reach), bool), reach)
    steps = REFIT.steps.at(len(views))
    schedule = Schedule(REFIT, result.training_pinhole, steps, len(copy), len(copy), spacing=0.0, start=0.6)
    trainer = Trainer(copy, views, CorrectedPoses(poses), replace(studio, linear=not studio.linear), schedule)
    trainer.run(throttled(lambda done: emit(Progress("export", "Refitting", done))))
    return copy.gaussians
