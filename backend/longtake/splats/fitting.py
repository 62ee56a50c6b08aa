"""From one shot's seeds and photos to its Gaussians and corrected poses."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.formats.points import Points
from longtake.geometry.extent import camera_distances
from longtake.geometry.seeds import Seeds, median_spacing
from longtake.job.errors import LongtakeError
from longtake.job.recipe import TrainRecipe
from longtake.job.task import Facts, OnProgress
from longtake.splats.checkpoint import Checkpoint
from longtake.splats.densify import is_healthy
from longtake.splats.exposure import solve_exposures
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population, seed_gaussians
from longtake.splats.poses import CorrectedPoses
from longtake.splats.roughness import ROUGH, misalignment
from longtake.splats.samples import Samples
from longtake.splats.schedule import Schedule
from longtake.splats.start import dense_start
from longtake.splats.studio import Studio
from longtake.splats.trainer import Trainer
from longtake.splats.views import CLIPPED, View
from longtake.splats.warping import places_in

_STIFFNESS = 0.015  # of an adjusted pose: the loss's slope, for each pixel by which a correction shifts the picture
_SIGHT = 4  # a camera counts as seeing a seed from up to this many times as far as the nearest does
_POLLED, _PROBES = 500, 5000  # seeds, for counting cameras and for checking their poses


@dataclass(frozen=True)
class Fit:
    gaussians: Gaussians
    reach: Tensor  # [N] as in a Population
    studio: Studio
    schedule: Schedule
    views: list[View]  # all of them, with their exposures
    is_held_out: np.ndarray  # [V]
    poses: np.ndarray  # [V, 4, 4] world_from_camera, corrected unless held out
    is_rough: bool  # whether they were far out at first
    dense_points: Points
    curves: dict[str, list[float]]
    masks: dict[int, np.ndarray]  # of what is passing, by training view
    horizons: np.ndarray  # [T, CELLS, CELLS] of the training views


@dataclass(frozen=True)
class Surroundings:
    """Of a block."""

    coarse: Gaussians  # to start from, beside the seeds
    urgency: Callable[[Tensor], Tensor]
    end: float  # the share of the steps to take; the rest wait for its neighbours


def held_out(count: int, every: int) -> np.ndarray:
    return np.arange(count) % every == 0 if every else np.zeros(count, bool)


def fit(
    views: list[View],
    seeds: Seeds,
    pinhole: Pinhole,
    recipe: TrainRecipe,
    facts: Facts,
    device: torch.device,
    on_progress: OnProgress,
    checkpoint: Checkpoint | None = None,
    around: Surroundings | None = None,
    watch: Callable[[Population], None] = Trainer.watch,
) -> Fit:
    """`facts` are those of the earlier stages."""
    is_held_out = held_out(len(views), recipe.holdout)
    poses, most_splats = np.array([view.world_from_camera for view in views]), recipe.splats.at(len(views))
    is_rough = not facts["adjusted"] and misalignment(views, seeds.at_most(_PROBES).positions, pinhole) > ROUGH
    recipe = recipe.for_rough_poses() if is_rough else recipe
    if recipe.match_exposure:
        stops = solve_exposures(views, Samples.of(views, pinhole), pinhole)
        gains = 2 ** (stops - stops[~is_held_out].mean(0))
        views = [replace(view, gain=gain, white=CLIPPED) for view, gain in zip(views, gains, strict=True)]

    training = [views[index] for index in np.flatnonzero(~is_held_out)]
    start = dense_start(seeds, training, pinhole, recipe, needs_stereo=facts["engine"] != "loger")
    spacing, seeds = median_spacing(seeds.positions), start.seeds.at_most(most_splats // 2)
    reach = camera_distances(poses, seeds.positions)
    population = Population.of(seed_gaussians(seeds, reach, device), seeds.dense, reach)
    if around:
        coarse_reach = camera_distances(poses, around.coarse.means.cpu().numpy())
        population.add(Population.of(around.coarse, np.zeros(len(coarse_reach), bool), coarse_reach))
    population.order_spatially()

    studio = Studio(device, recipe.blend == "linear", float(np.median(reach)), gpu_rasteriser=recipe.rasteriser)
    seen_by = max(float(sightings(poses[~is_held_out], seeds.positions, reach, pinhole).sum(0).mean()), 1.0)
    sizes = recipe.steps.at(len(views)), len(population), most_splats
    schedule = Schedule(
        recipe, pinhole, *sizes, spacing, seen_by, seen_by / len(training), end=around.end if around else 1.0
    )
    corrected = CorrectedPoses(poses[~is_held_out], _STIFFNESS * pinhole.fx**2 * (not is_rough))
    trainer = Trainer(population, start.views, corrected, studio, schedule, around.urgency if around else None, watch)
    (checkpoint.run if checkpoint else Trainer.run)(trainer, on_progress)
    poses[~is_held_out] = corrected.world_from_camera()
    population.select(is_healthy(population.gaussians).nonzero().squeeze(1))
    if not len(population):
        raise LongtakeError("Training left no visible splats, so the solved cameras cannot match the pictures.")
    learnt = start.points, trainer.curves(), trainer.masks, trainer.horizons
    return Fit(population.gaussians, population.reach, studio, schedule, views, is_held_out, poses, is_rough, *learnt)


def sightings(world_from_camera: np.ndarray, positions: np.ndarray, reach: np.ndarray, pinhole: Pinhole) -> np.ndarray:
    """[V, P] which cameras see which of a few of the points."""
    every = slice(None, None, len(positions) // _POLLED + 1)
    seen = (positions[every] - world_from_camera[:, None, :3, 3]) @ world_from_camera[:, :3, :3]  # [V, P, 3]
    return places_in(pinhole, torch.from_numpy(seen))[1].numpy() & (seen[..., 2] < _SIGHT * reach[every])
