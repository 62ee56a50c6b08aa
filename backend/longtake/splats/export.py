"""`longtake export`: one file for each shot, for a program that may blend in another colour space."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.formats.splats import Splats, count_in, read_chunks, write_chunks
from longtake.geometry.extent import camera_distances
from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice, Progress
from longtake.job.folder import Job, replacing, shot_file
from longtake.job.recipe import REFIT
from longtake.job.result import Result
from longtake.job.task import OnProgress, throttled
from longtake.splats.device import choose_device
from longtake.splats.fitting import sightings
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.render import studio_of
from longtake.splats.scenery import Scenery
from longtake.splats.schedule import Schedule
from longtake.splats.studio import to_pixels
from longtake.splats.trainer import Trainer
from longtake.splats.views import View


def export_splats(job: Job, path: Path, blend: str, wanted: str, emit: Listener) -> None:
    if path.suffix.lower() != ".ply":
        raise InputError(f"'{path}' must end in .ply.")
    if job.publishes(path):
        raise InputError(f"'{path}' is a name that the job keeps for itself; choose another.")
    result = Result.read(job, needs_splats=True)
    files = [file for blocks in result.splats for file in blocks]
    device = choose_device(wanted, lambda text: emit(Notice(text))) if blend != result.blend else None

    def chunks(shot: int, file: Path) -> Iterator[Splats]:
        if device is None or not count_in(file):
            return read_chunks(file)
        report = throttled(lambda done: emit(Progress("export", "Refitting", (files.index(file) + done) / len(files))))
        return _refit(result, shot, file, device, report).chunks()

    path.parent.mkdir(parents=True, exist_ok=True)
    for shot, blocks in enumerate(result.splats):
        with replacing(path.with_name(shot_file(path.stem, shot, path.suffix[1:]))) as temporary:
            write_chunks(
                temporary, sum(map(count_in, blocks)), (each for file in blocks for each in chunks(shot, file))
            )


def _refit(result: Result, shot: int, file: Path, device: torch.device, on_progress: OnProgress) -> Gaussians:
    """Train a copy of a block, blended the other way, on renders of the original. It needs no footage."""
    poses = result.track.world_from_camera[result.track.keyframe & (result.track.shot == shot)]
    gaussians, studio = Scenery(poses, device).load([file], count_in(file)), studio_of(result, shot, device)

    def original(pose: np.ndarray, pinhole: Pinhole) -> Tensor:
        return to_pixels(studio.draw(gaussians, pinhole, torch.from_numpy(np.linalg.inv(pose))).srgb())

    means = gaussians.means.cpu().numpy()
    reach = camera_distances(poses, means)
    seen = sightings(poses, means, reach, result.training_pinhole).sum(1)
    poses = poses[seen >= min(seen.max(), 1)]
    views = [View(index, pose, partial(original, pose)) for index, pose in enumerate(poses)]
    copy = Population.of(Gaussians(gaussians.table.clone()), np.zeros(len(reach), bool), reach)
    steps = REFIT.steps.at(len(views))
    schedule = Schedule(REFIT, result.training_pinhole, steps, len(copy), len(copy), spacing=0.0, start=0.6)
    Trainer(copy, views, CorrectedPoses(poses), replace(studio, linear=not studio.linear), schedule).run(on_progress)
    return copy.gaussians
