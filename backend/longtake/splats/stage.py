"""The train stage: from seeds and keyframes to splats, corrected cameras and their scores."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.geometry.extent import camera_distances
from longtake.geometry.interpolate import poses_at
from longtake.geometry.seeds import SEEDS, Seeds, median_spacing
from longtake.gpu import device_name, peak_vram_gb
from longtake.job import arrays
from longtake.job.errors import LongtakeError
from longtake.job.folder import SPLATS
from longtake.job.task import Facts, Task, counted
from longtake.report.history import History, Score, picture_paths
from longtake.splats.densify import is_healthy
from longtake.splats.device import claim_memory
from longtake.splats.evaluate import collapse_warnings, fit_pose, score, structure
from longtake.splats.gaps import with_gaps_filled
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population, seed_splats
from longtake.splats.schedule import Schedule
from longtake.splats.studio import Draw, Studio, to_image
from longtake.splats.trainer import Trainer
from longtake.splats.views import View, load_views
from longtake.video.images import fitted, resized, write_image

_SHOWN = 6  # pictures in the report
_SHOWN_SIDE = 960


def run(task: Task) -> Facts:
    try:
        return _train(task)
    except torch.OutOfMemoryError:
        raise LongtakeError("The GPU ran out of memory; lower --max-splats or --resolution.") from None


def _train(task: Task) -> Facts:
    task.begin("Preparing to train", 0, 0)
    recipe, device = task.recipe.train, torch.device(task.device)
    track = CameraTrack.read(task.job.folder("refine"))
    pinhole = track.pinhole.resized(*task.job.facts()["training_size"])
    allowance = claim_memory(device, recipe.memory_budget, pinhole)
    views = load_views(task.job, track, device, allowance.photos)
    held_out = views[:: recipe.holdout] if recipe.holdout else []
    training = [view for index, view in enumerate(views) if not recipe.holdout or index % recipe.holdout]

    most_splats = min(recipe.splats.at(len(views)), allowance.gaussians)
    seeds = arrays.load(task.job.folder("seed") / SEEDS, Seeds)
    spacing = median_spacing(seeds.positions)
    seeds = (with_gaps_filled(seeds, training, pinhole) if recipe.fill_gaps else seeds).at_most(most_splats // 2)
    reach = camera_distances(track.uncorrected[track.solved], seeds.positions)
    population = Population.of(Gaussians.from_splats(seed_splats(seeds, reach), device), seeds.dense, reach)
    studio = Studio(device, recipe.blend == "linear", unit=float(np.median(reach)))
    schedule = Schedule(recipe, pinhole, recipe.steps.at(len(views)), len(population), most_splats)
    training_ends = 0.9 if held_out else 0.99
    curves = Trainer(population, training, studio, schedule, spacing).run(task.begin("Training", 0, training_ends))

    gaussians = Gaussians(population.table[is_healthy(population.gaussians)])
    if not len(gaussians):
        raise LongtakeError("Training left no visible splats, so the solved cameras cannot match the pictures.")
    draw, on_progress = partial(studio.draw, gaussians), task.begin("Scoring", training_ends, 1)
    for view in counted(held_out if recipe.correct_poses else [], len(held_out), on_progress):
        fit_pose(view, draw, pinhole, studio.unit)
    shown = [view.frame for view in _spread(held_out or training)]
    scored = held_out or _spread(training)
    scores = [_score(task, view, draw, pinhole, view.frame in shown) for view in scored]
    History(curves, scores, shown).write(task.output)

    splats = gaussians.to_splats()
    splats.write(task.output / SPLATS[recipe.blend])
    corrected = np.array([view.pose.world_from_camera() for view in views])
    replace(track, world_from_camera=poses_at(track.times, track.times[track.solved], corrected)).write(task.output)
    statistics = structure(splats)
    for warning in collapse_warnings(statistics, len(seeds.positions), spacing):
        task.warn(warning)
    names = ("psnr", "ssim", "l1") if held_out else ()
    return {
        **statistics,
        **{f"holdout_{name}": float(np.mean([getattr(each, name) for each in scores])) for name in names},
        "holdout_frames": [view.frame for view in held_out],
        "splat_files": [SPLATS[recipe.blend]],
        "blend": recipe.blend,
        "steps": schedule.steps,
        "most_splats": most_splats,
        "median_spacing": spacing,
        "device": device_name(device),
        "peak_vram_gb": peak_vram_gb(device),
    }


def _spread(views: list[View]) -> list[View]:
    count = min(_SHOWN, len(views))
    return [views[(2 * index + 1) * len(views) // (2 * count)] for index in range(count)]


@torch.no_grad()
def _score(task: Task, view: View, draw: Draw, pinhole: Pinhole, show: bool) -> Score:
    photo, picture = view.photo(pinhole), draw(pinhole, view.pose.camera_from_world()).srgb()
    if show:
        size = fitted((pinhole.width, pinhole.height), _SHOWN_SIDE)
        for path, each in zip(picture_paths(task.output, view.frame), (photo, picture), strict=True):
            write_image(path, resized(to_image(each), size), quality=88)
    return score(view.frame, picture, photo)
