"""The training loop: one view a step, updating the Gaussians that it sees and its own pose."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from longtake.job.task import OnProgress
from longtake.splats.adam import adam_step
from longtake.splats.densify import densify
from longtake.splats.gaussians import Gaussians, table_width
from longtake.splats.photometric import photometric_loss
from longtake.splats.population import Population
from longtake.splats.priors import anchor_loss, depth_loss
from longtake.splats.raster.culling import rows_in_view
from longtake.splats.raster.interface import Camera
from longtake.splats.schedule import Schedule
from longtake.splats.studio import Studio
from longtake.splats.transients import Search
from longtake.splats.views import View

TERMS = ("l1", "dssim", "depth", "anchor")
_CURVE_POINTS = 100
_ERASED = -8.0  # an opacity's logit that the next densification prunes


@dataclass
class Trainer:
    population: Population
    views: list[View]
    studio: Studio
    schedule: Schedule
    spacing: float  # the seeds' median distance apart
    passing: dict[int, Tensor] = field(default_factory=dict)  # by frame, where there is any: [h, w] bool

    def run(self, on_progress: OnProgress) -> dict[str, list[float]]:
        """Train, and return curves of the loss's terms and the number of Gaussians against "step"."""
        schedule = self.schedule
        torch.manual_seed(0)
        for view in self.views if schedule.recipe.correct_poses else ():
            view.calibrate_pose(
                partial(self.studio.draw, self.population.gaussians), schedule.pinhole, self.studio.unit
            )
        points, recent = [], []
        for step, view in zip(range(schedule.steps), _shuffled_epochs(self.views), strict=False):
            if schedule.seeks_passing(step) and step >= len(self.views):
                self.seek_passing()
            recent.append(self.step(step, view))
            if schedule.densifies(step):
                densify(self.population, schedule.target_count(step), self.spacing)
            if len(recent) * _CURVE_POINTS >= schedule.steps or step == schedule.steps - 1:
                points.append([step + 1, len(self.population), *torch.stack(recent).nanmean(0).tolist()])
                recent = []
            on_progress(schedule.work_done(step + 1))
        return dict(zip(("step", "gaussians", *TERMS), map(list, zip(*points, strict=True)), strict=True))

    def seek_passing(self) -> None:
        search, gaussians = Search(self.views, self.schedule.pinhole, self.studio), self.population.gaussians
        masks = [search.passing(gaussians, view) for view in range(len(self.views))]
        self.passing = {view.frame: mask for view, mask in zip(self.views, masks, strict=True) if mask.any()}
        if self.passing:
            gaussians.opacity_logits[search.ghosts(gaussians, masks)] = _ERASED

    def step(self, step: int, view: View) -> Tensor:
        """Returns the unweighted TERMS."""
        population, studio, schedule, recipe = self.population, self.studio, self.schedule, self.schedule.recipe
        pinhole = schedule.pinhole_at(step)
        camera = studio.camera(pinhole, view.pose.camera_from_world())
        if recipe.anchor_all:
            rows = torch.arange(len(population), device=studio.device)
        else:
            rows = rows_in_view(population.gaussians, camera)
        table = population.table[:, : table_width(schedule.degree(step))].index_select(0, rows).requires_grad_()
        gaussians = Gaussians(table)

        render = studio.rasterise(gaussians, camera)
        background = torch.rand(3, device=studio.device) if recipe.random_background else None
        picture = render.srgb(background, view.gain)
        target = view.target(pinhole, picture)
        if (passing := self.passing.get(view.frame)) is not None:
            is_passing = interpolate(passing[None, None].byte(), picture.shape[1:], mode="nearest-exact")[0] > 0
            target = torch.where(is_passing, picture.detach(), target)
        loss, photometric = photometric_loss(picture, target)
        depth = depth_loss(render, view.depth.outside(passing), studio.unit) if view.depth else loss.new_zeros(())
        tethered = population.dense[rows] | recipe.anchor_all
        anchor = anchor_loss(gaussians.means, population.anchor[rows], tethered, len(population), studio.unit)
        loss = loss + schedule.depth_weight(step) * depth + recipe.anchor_weight * anchor
        loss = loss + recipe.overdraw_weight * overdraw(gaussians, camera)
        loss.backward()
        assert table.grad is not None

        # In half pictures, so that one threshold serves every size.
        pull_x, pull_y = render.pull().T
        pull = torch.hypot(pull_x * (pinhole.width / 2), pull_y * (pinhole.height / 2))
        drawn = pull > 0
        population.squared_pull.index_add_(0, rows, pull.square())
        population.views.index_add_(0, rows, drawn.float())
        rates = torch.from_numpy(schedule.rates(step)).to(studio.device)
        adam_step(population, rows, drawn | recipe.anchor_all, table.grad, rates)
        view.pose.step(schedule.longest_pose_step(step))
        return torch.cat([photometric, torch.stack([depth, anchor]).detach()])


def overdraw(gaussians: Gaussians, camera: Camera) -> Tensor:
    """The sum of the Gaussians' squared angular sizes. The time to draw them, here and in Cycles, follows it."""
    distances = (gaussians.means - camera.position()).detach().norm(dim=1, keepdim=True)
    return (gaussians.log_scales.exp() / distances.clamp_min(camera.near)).square().sum()


def _shuffled_epochs(views: list[View]) -> Iterator[View]:
    generator = random.Random(0)
    while True:
        yield from generator.sample(views, len(views))
