"""Converting splats to the other blend space."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.exports.shots import keyframe_rows
from longtake.formats.cameras import Pinhole
from longtake.formats.splats import count_in
from longtake.geometry.extent import camera_distances
from longtake.job.recipe import REFIT
from longtake.job.result import Result
from longtake.job.task import OnProgress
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


def refitted(result: Result, device: torch.device, shot: int, file: Path, on_progress: OnProgress) -> Gaussians:
    """Train a copy of a block, blended the other way, on renders of the original. It needs no footage."""
    poses = result.track.world_from_camera[keyframe_rows(result.track, shot)]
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
