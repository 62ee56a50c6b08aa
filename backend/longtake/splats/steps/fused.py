"""The same step as a few kernels on buffers of fixed size, replayed as a CUDA graph without waiting for the GPU.

A step that outgrows its buffers changes nothing and stalls those after it. They are then taken again, with more room.
"""

from dataclasses import dataclass
from functools import partial
from math import nan

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.formats.harmonics import MAX_DEGREE
from longtake.job.recipe import TrainRecipe
from longtake.splats import adam
from longtake.splats.color import gain_in_blend_space
from longtake.splats.gaussians import table_width
from longtake.splats.horizons import furthest_in
from longtake.splats.kernels.footprints import lens_of
from longtake.splats.kernels.gpu import blend, develop, project, update
from longtake.splats.kernels.gpu.clusters import unknown_bounds
from longtake.splats.kernels.gpu.photometric import loss_gradient
from longtake.splats.kernels.gpu.tiles import Tiles, check_room, sort_into_tiles
from longtake.splats.kernels.horizon import CELLS
from longtake.splats.population import Population
from longtake.splats.steps.graphs import Recorder
from longtake.splats.steps.lesson import Lesson, Outcome, glimpse
from longtake.splats.steps.room import Room
from longtake.splats.studio import Studio

_POSE, _SIGHT = 12, 12 + CELLS**2  # a step reads its sight, which is a pose and a horizon, and then other numbers
_DEPTH_TERM, _ANCHOR_TERM, _OF_POSE, _LOAD, _STALLED, _FURTHEST = 2, 3, 4, 16, 18, 19  # what it writes
_RESULTS = _FURTHEST + CELLS**2


@dataclass(frozen=True)
class _Plan:
    """All that a recording takes for granted."""

    pinhole: Pinhole
    columns: int
    learns: bool
    population: tuple[int, ...]  # its length and addresses

    @property
    def size(self) -> tuple[int, int]:
        return self.pinhole.width, self.pinhole.height


class FusedSteps:
    longest = 64

    def __init__(self, population: Population, studio: Studio, recipe: TrainRecipe) -> None:
        population.store_by_columns()
        self.population, self.studio, self.recipe, self._recorder = population, studio, recipe, Recorder()
        self._plan: _Plan | None = None
        self._room = Room()
        table = population.table
        self._numbers, self._results = table.new_zeros(_SIGHT + develop.NUMBERS), table.new_zeros(_RESULTS)
        self._rates, self._samples = table.new_zeros(table_width(MAX_DEGREE)), table.new_zeros(1, 3)
        self._stalled, self._photo, self._mask = table.new_zeros(1), table.new_empty(0), table.new_empty(0)
        self._boxes = unknown_bounds(table)

    def take(self, lesson: Lesson) -> Outcome:
        given = self._numbers_of(lesson)
        numbers, sights = torch.tensor(given, device=self.studio.device), given[:, :_SIGHT]
        results, done = numbers.new_empty(len(numbers), _RESULTS), 0
        glimpses: list[Tensor] = []
        self._rates[: len(lesson.rates)] = torch.from_numpy(lesson.rates)
        self._boxes.fill_(nan)  # the table may have changed since
        while done < len(numbers):
            self._prepare(lesson, sights)
            for view, row, result in zip(lesson.views[done:], numbers[done:], results[done:], strict=True):
                self._numbers.copy_(row)
                self._photo.copy_(view.pixels(lesson.pinhole))
                if (excluded := view.excluded(lesson.pinhole)) is not None:
                    self._mask.copy_(excluded)
                if view.depth:
                    self._samples[: len(view.depth)].copy_(view.depth.samples)
                channels = self._recorder.replay()
                result.copy_(self._results)
                if lesson.glimpse:
                    glimpses.append(glimpse(channels, lesson.glimpse))
            found = results.cpu().numpy()
            self._room.note(lesson, sights, found[:, _LOAD:_STALLED])
            done = int((found[:, _STALLED] == 0).sum())
            del glimpses[done:], channels
        of_poses, furthest = found[:, _OF_POSE:_LOAD].reshape(-1, 3, 4), found[:, _FURTHEST:].reshape(-1, CELLS, CELLS)
        return Outcome(found[:, :_OF_POSE], of_poses, furthest, glimpses)

    def _numbers_of(self, lesson: Lesson) -> np.ndarray:
        gains = gain_in_blend_space(np.array([view.gain for view in lesson.views]), self.studio.linear)
        others = [(v.white, v.is_masked, lesson.depth_weight, len(v.depth or ())) for v in lesson.views]
        sights = (each.reshape(len(gains), -1) for each in (lesson.camera_from_world[:, :3], lesson.horizons))
        return np.column_stack([*sights, lesson.backgrounds, gains, others]).astype(np.float32)

    def _prepare(self, lesson: Lesson, sights: np.ndarray) -> None:
        """Record the step again if the last recording does not fit the lesson."""
        table, pinhole, last = self.population.table, lesson.pinhole, self._plan
        addresses = (each.data_ptr() for each in vars(self.population).values())
        plan = _Plan(pinhole, len(lesson.rates), bool(lesson.rates.any()), (len(table), *addresses))
        samples = max(len(view.depth or ()) for view in lesson.views)
        if plan == last and samples <= len(self._samples) and self._room.is_snug():
            return
        self._plan, self._boxes = plan, unknown_bounds(table)
        self._room.resize(sights, partial(self._measure, plan))
        if samples > len(self._samples):
            self._samples = table.new_zeros(2 * samples, 3)
        if not last or last.pinhole != pinhole:
            self._photo = table.new_zeros(3, pinhole.height, pinhole.width, dtype=torch.uint8)
            self._mask = table.new_zeros(pinhole.height, pinhole.width, dtype=torch.bool)
            self._stalled.fill_(1)
            self._step(plan)  # which changes nothing, but compiles the kernels; that cannot be recorded
        self._stalled.zero_()
        self._recorder.record(partial(self._step, plan))

    def _measure(self, plan: _Plan, sight: np.ndarray) -> np.ndarray:
        projection, tiles = self._tiled(plan, torch.tensor(sight, device=self.studio.device), len(self.population), 1)
        return torch.cat([projection.found, tiles.needed]).cpu().numpy()

    def _tiled(self, plan: _Plan, sight: Tensor, in_view: int, pairs: int) -> tuple[project.Projection, Tiles]:
        scene = self.population.table, plan.columns, self.studio.camera(plan.pinhole, sight[:_POSE]), self.studio.linear
        projection = project.forward(*scene, in_view, self._boxes, sight[_POSE:], self.recipe.anchor_all)
        return projection, sort_into_tiles(*projection[:3], plan.size, pairs)

    def _step(self, plan: _Plan) -> Tensor:
        """Returns the blended channels."""
        population, studio, recipe, linear = self.population, self.studio, self.recipe, self.studio.linear
        pose, numbers, results, room = self._numbers[:_POSE], self._numbers[_SIGHT:], self._results, self._room.sizes
        (footprints, _, found, clusters), tiles = self._tiled(plan, self._numbers[:_SIGHT], *room)
        check_room(found, tiles, room[0], self._stalled, results.zero_()[_LOAD:])
        blended = blend.forward(footprints, tiles)

        channels = blended.channels
        results[_FURTHEST:] = furthest_in(channels).flatten()
        of_picture = loss_gradient(*develop.develop(channels, numbers, linear, self._photo, self._mask), results)
        of_channels = develop.undevelop(channels, numbers, linear, of_picture)
        develop.add_depth_loss(channels, numbers, self._samples, studio.unit, of_channels, results[_DEPTH_TERM:])

        of_footprints = clusters.gradients(footprints)
        blend.backward(footprints, tiles, blended, of_channels, of_footprints)
        anchor = recipe.anchor_weight, 1 / (len(population) * studio.unit**2), recipe.anchor_all
        descent = self._rates, adam.BETAS, update.Penalties(*map(float, (*anchor, recipe.overdraw_weight)))
        view = plan.columns, pose, lens_of(studio.camera(plan.pinhole, pose)), linear
        drawn, sums = (footprints, of_footprints), results[_ANCHOR_TERM:]
        update.learn(population, view, drawn, clusters, descent, self._stalled, plan.learns, sums)
        return channels
