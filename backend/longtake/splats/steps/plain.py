"""A training step, stated in PyTorch for any rasteriser."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from longtake.job.recipe import TrainRecipe
from longtake.splats.adam import adam_step
from longtake.splats.gaussians import QUATERNION, Gaussians
from longtake.splats.horizons import furthest_in
from longtake.splats.photometric import photometric_loss
from longtake.splats.population import Population
from longtake.splats.priors import anchor_loss, depth_loss
from longtake.splats.raster.culling import rows_in_view
from longtake.splats.raster.interface import Camera
from longtake.splats.steps.lesson import Lesson, Outcome, glimpse
from longtake.splats.studio import Studio


@dataclass
class PlainSteps:
    population: Population
    studio: Studio
    recipe: TrainRecipe
    longest: int = 8

    def take(self, lesson: Lesson) -> Outcome:
        from longtake.splats.kernels.cpu.culling import unknown_bounds  # the fused step does without Numba

        glimpses: list[Tensor] = []
        bounds = unknown_bounds(len(self.population))  # the table may have changed since the last lesson
        found = zip(*(self._step(lesson, each, bounds, glimpses) for each in range(len(lesson.views))), strict=True)
        terms, of_poses, furthest = (torch.stack(each).cpu().numpy() for each in found)
        return Outcome(terms, of_poses, furthest, glimpses)

    def _step(self, lesson: Lesson, index: int, bounds: np.ndarray, glimpses: list[Tensor]) -> tuple[Tensor, ...]:
        population, studio, recipe, pinhole = self.population, self.studio, self.recipe, lesson.pinhole
        view, learns = lesson.views[index], lesson.rates.any()
        pose = torch.tensor(lesson.camera_from_world[index], requires_grad=True)
        camera = studio.camera(pinhole, pose)
        if recipe.anchor_all:
            rows = torch.arange(len(population), device=studio.device)
        else:
            rows = rows_in_view(population.gaussians, camera, lesson.horizons[index], bounds)
        table = population.table[:, : len(lesson.rates)].index_select(0, rows).requires_grad_()
        gaussians = Gaussians(table)

        render = studio.rasterise(gaussians, camera)
        channels = render.channels().detach()
        if lesson.glimpse:
            glimpses.append(glimpse(channels, lesson.glimpse))
        picture = render.srgb(lesson.backgrounds[index], view.gain)
        loss, photometric = photometric_loss(picture, view.target(pinhole, picture))
        depth = depth_loss(render, view.depth, studio.unit) if view.depth else loss.new_zeros(())
        tethered = population.dense.index_select(0, rows) | recipe.anchor_all
        # The penalties get copies of their few columns, which spares autograd a second gradient of the whole table.
        means, log_scales = (
            each.detach().contiguous().requires_grad_() for each in (gaussians.means, gaussians.log_scales)
        )
        anchor = anchor_loss(means, population.anchor.index_select(0, rows), tethered, len(population), studio.unit)
        loss = loss + lesson.depth_weight * depth + recipe.anchor_weight * anchor
        loss = loss + recipe.overdraw_weight * overdraw(means, log_scales, camera)
        loss.backward()
        assert (
            table.grad is not None and pose.grad is not None and means.grad is not None and log_scales.grad is not None
        )

        if learns:
            table.grad[:, :QUATERNION] += torch.cat([means.grad, log_scales.grad], 1)
            pull_x, pull_y = render.pull().T
            pull = torch.hypot(pull_x * (pinhole.width / 2), pull_y * (pinhole.height / 2))
            is_drawn = pull > 0
            population.pull.index_add_(0, rows, pull)
            population.views.index_add_(0, rows, is_drawn.float())
            rates = torch.from_numpy(lesson.rates).to(studio.device)
            is_active = (is_drawn | recipe.anchor_all) & ~population.frozen.index_select(0, rows)
            adam_step(population, rows, is_active, table.grad, rates)
        return torch.cat([photometric, torch.stack([depth, anchor]).detach()]), pose.grad[:3], furthest_in(channels)


def overdraw(means: Tensor, log_scales: Tensor, camera: Camera) -> Tensor:
    """The sum of the Gaussians' squared angular sizes. The time to draw them, here and in Cycles, follows it."""
    squared_distances = (means - camera.position()).detach().square() @ means.new_ones(3)
    return (squared_distances.clamp_min(camera.near**2).reciprocal() @ (2 * log_scales).exp()).sum()
