"""Training edited splats again, so that they heal where they were thinned out, but never replace what was removed.

The photos still show a removed thing. So its original splats stand in for it, frozen: they explain its pixels, and
leave the others no reason to imitate it. Nor can the others reach it, since none moves and their growth is fenced.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.job.recipe import TrainRecipe
from longtake.job.task import OnProgress
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.schedule import Schedule
from longtake.splats.steps.lesson import glimpse
from longtake.splats.studio import Studio
from longtake.splats.trainer import Trainer
from longtake.splats.transients import Search, search_size
from longtake.splats.views import View

_EXTENT = 3.3  # standard deviations, as far as a Gaussian is drawn, that are kept clear of a removed thing
_MOST_GROWTH = 2.0  # of each axis
_MOST_LOGIT = 15.0  # an opacity of 1 comes back from Blender with an infinite one
_TAKEN_UP = 0.6  # where the schedule is
_SETTLING = 150  # steps that reach a Gaussian; with fewer, the rates are lower, or it would not settle again
_SEARCH_FINENESS = 3  # what is passing is sought in renders that are this much larger, and then reduced


@dataclass(frozen=True)
class Fence:
    """Around the first N Gaussians of a population."""

    is_free: Tensor  # [N] or else it already touches a removed thing, and stays as the artist saw it
    log_limits: Tensor  # [N, 3] of its scales

    @classmethod
    def around(cls, gaussians: Gaussians, clearance: np.ndarray) -> "Fence":
        """None outgrows the largest either, or a filter on size would be undone."""
        log_scales = gaussians.log_scales
        log_room = (torch.as_tensor(clearance).to(log_scales) / _EXTENT).log()
        limits = torch.minimum(log_scales + log(_MOST_GROWTH), log_room[:, None]).clamp_max(log_scales.max())
        return cls(log_scales.amax(1) < log_room, torch.maximum(limits, log_scales))

    def hold(self, population: Population) -> None:
        population.gaussians.log_scales[: len(self.log_limits)].clamp_(max=self.log_limits)


@dataclass(frozen=True)
class Course:
    """What a block learns from, and for how long."""

    views: list[View]
    pinhole: Pinhole
    steps: int
    sightings: float  # how many of the views see a typical Gaussian


def rooted(gaussians: Gaussians, fence: Fence) -> Population:
    """With no reach, so that none moves. Those beyond the fence's are only drawn."""
    gaussians.opacity_logits.clamp_(max=_MOST_LOGIT)
    population = Population.of(gaussians, np.zeros(len(gaussians), bool), np.zeros(len(gaussians)))
    population.frozen.fill_(True)
    population.frozen[: len(fence.is_free)] = ~fence.is_free
    return population


def heal(
    population: Population, fence: Fence, course: Course, studio: Studio, recipe: TrainRecipe, on_progress: OnProgress
) -> None:
    count, coverage = len(population), course.sightings / len(course.views)
    pace = recipe.pace * min(coverage * course.steps / _SETTLING, 1.0)
    paced = replace(recipe, pace=pace, ignore_passing=False)  # the trainer's own search would erase what stands in
    schedule = Schedule(paced, course.pinhole, course.steps, count, count, 0.0, course.sightings, coverage, _TAKEN_UP)
    poses = CorrectedPoses(np.array([view.world_from_camera for view in course.views]))
    trainer = Trainer(population, course.views, poses, studio, schedule, watch=fence.hold)
    if recipe.ignore_passing:
        trainer.mask_out(_passing(population.gaussians, course, poses.camera_from_world(), studio))
    trainer.run(on_progress)
    fence.hold(population)


@torch.no_grad()
def _passing(gaussians: Gaussians, course: Course, poses: np.ndarray, studio: Studio) -> dict[int, np.ndarray]:
    """Sought before the first step, since trained splats can tell at once."""
    small = search_size(course.pinhole)
    size = min(small.scaled(_SEARCH_FINENESS), course.pinhole, key=lambda each: each.width)
    renders = [glimpse(studio.draw(gaussians, size, torch.from_numpy(pose)).channels(), small) for pose in poses]
    return Search(course.views, poses, course.pinhole, studio).passing(torch.stack(renders))
