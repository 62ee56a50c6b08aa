"""The training loop: one view a step, updating the Gaussians that it sees and its own pose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from longtake.job.task import OnProgress
from longtake.splats.densify import densify
from longtake.splats.horizons import horizons_from, open_horizons
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.priors import inverse_depth
from longtake.splats.schedule import Schedule
from longtake.splats.steps.lesson import TERMS, Lesson, Steps
from longtake.splats.steps.plain import PlainSteps
from longtake.splats.studio import Studio
from longtake.splats.transients import Search, search_size
from longtake.splats.views import View, expect

_CURVE_POINTS = 100
_ERASED = -8.0  # an opacity's logit that the next densification prunes
_CALIBRATION_SIDE = 16  # pixels


@dataclass
class Trainer:
    population: Population
    views: list[View]
    poses: CorrectedPoses
    studio: Studio
    schedule: Schedule
    urgency: Callable[[Tensor], Tensor] | None = None  # [N] weights on growth, from [N, 3] means
    watch: Callable[[Population], None] = lambda population: None  # before each lesson
    _random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __post_init__(self) -> None:
        self.steps: Steps = PlainSteps(self.population, self.studio, self.schedule.recipe)
        if self.studio.rasteriser == "triton":
            from longtake.splats.steps.fused import FusedSteps

            self.steps = FusedSteps(self.population, self.studio, self.schedule.recipe)
        self._shown, self.horizons = self.views, np.array([view.horizon for view in self.views])
        self.masks: dict[int, np.ndarray] = {}  # [h, w] of what is passing, by view
        self.history: list[np.ndarray] = []  # a row for each step taken: the count of Gaussians, and the terms

    def run(self, on_progress: OnProgress) -> None:
        for done in self.lessons():
            on_progress(done)

    def lessons(self) -> Iterator[float]:
        """Take the steps that the history lacks, a few at a time. Yields the share of the work that is done."""
        taken = sum(map(len, self.history))
        for start in range(0, self.schedule.last, len(self.views)):
            order = self._random.permutation(len(self.views))[: self.schedule.last - start]
            if len(order := order[max(taken - start, 0) :]):
                yield from self._epoch(max(start, taken), order)

    def curves(self) -> dict[str, list[float]]:
        """The loss's terms and the number of Gaussians, against "step"."""
        rows = np.concatenate(self.history)
        parts = np.array_split(rows, min(_CURVE_POINTS, len(rows)))
        points = np.column_stack([np.cumsum([len(part) for part in parts]), [np.nanmean(part, 0) for part in parts]])
        return dict(zip(("step", "gaussians", *TERMS), points.T.tolist(), strict=True))

    def _epoch(self, start: int, order: np.ndarray) -> Iterator[float]:
        schedule = self.schedule
        expect([self.views[view] for view in order])
        seeks = start > 0 and len(order) == len(self.views) and schedule.seeks_passing(start, start + len(order))
        glimpses, step = [], start
        for views in np.array_split(order, -(-len(order) // min(self.steps.longest, schedule.longest_lesson))):
            self.watch(self.population)
            glimpses += self.teach(step, views, calibrates=start < len(self.views), seeks=seeks)
            if schedule.densifies(step, step + len(views)):
                self._densify(step)
            step += len(views)
            yield schedule.work_done(step)
        if seeks:
            self._exclude_passing(torch.stack([glimpses[index] for index in np.argsort(order)]))

    def teach(self, step: int, views: np.ndarray, calibrates: bool = False, seeks: bool = False) -> list[Tensor]:
        """A step for each of the numbered `views`. Returns glimpses of their renders if it `seeks` what is passing."""
        schedule, recipe = self.schedule, self.schedule.recipe
        thumbnail = schedule.pinhole.resized(_CALIBRATION_SIDE, _CALIBRATION_SIDE)
        outcome = self.steps.take(
            Lesson(
                [self._shown[view] for view in views],
                self.poses.camera_from_world(views),
                open_horizons(len(views)) if recipe.anchor_all else self.horizons[views],  # which moves them all
                self._random.random((len(views), 3)) * recipe.random_background,
                schedule.pinhole_at(step),
                schedule.rates(step),
                schedule.depth_weight(step),
                thumbnail if calibrates else search_size(schedule.pinhole) if seeks else None,
            )
        )
        self.horizons[views] = horizons_from(outcome.furthest)
        if calibrates:
            *_, depth, alpha = torch.stack(outcome.glimpses, 1)
            nearness = inverse_depth(depth, alpha, self.studio.unit) / self.studio.unit
            self.poses.calibrate(views, thumbnail, nearness.double().cpu().numpy())
        if recipe.correct_poses:
            self.poses.step(views, outcome.of_poses, schedule.longest_pose_step(step))
        self.history.append(np.insert(outcome.terms, 0, len(self.population), axis=1))
        return outcome.glimpses if seeks else []

    def mask_out(self, masks: dict[int, np.ndarray]) -> None:
        self.masks, self._shown = masks, list(self.views)
        for view, mask in masks.items():
            self._shown[view] = self.views[view].without(torch.from_numpy(mask).to(self.studio.device))

    def _densify(self, step: int) -> None:
        population, schedule = self.population, self.schedule
        if self.urgency:
            population.pull *= self.urgency(population.gaussians.means)
        densify(population, schedule.target_count(step), schedule.spacing, schedule.recipe.least_pull)
        population.order_spatially()

    def _exclude_passing(self, glimpses: Tensor) -> None:
        search = Search(self.views, self.poses.camera_from_world(), self.schedule.pinhole, self.studio)
        masks, gaussians = search.passing(glimpses), self.population.gaussians
        self.mask_out(masks)
        if masks:
            gaussians.opacity_logits[search.ghosts(gaussians, masks)] = _ERASED
