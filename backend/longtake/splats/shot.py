"""Training one shot, and writing its splats, points and pictures."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.formats.points import Points
from longtake.geometry.extent import camera_distances
from longtake.geometry.seeds import Seeds, median_spacing, seeds_file
from longtake.job import arrays
from longtake.job.errors import LongtakeError
from longtake.job.folder import points_file, splats_file
from longtake.job.task import Facts, Task, counted
from longtake.report.history import History, Score, picture_paths
from longtake.splats.densify import is_healthy
from longtake.splats.device import claim_memory
from longtake.splats.evaluate import collapse_warnings, fit_pose, score, structure
from longtake.splats.exposure import solve_exposures
from longtake.splats.gaps import with_gaps_filled
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population, seed_splats
from longtake.splats.poses import CorrectedPose
from longtake.splats.samples import Samples
from longtake.splats.schedule import Schedule
from longtake.splats.studio import Draw, Studio, to_image
from longtake.splats.trainer import Trainer
from longtake.splats.views import View, load_views
from longtake.video.images import fitted, resized, write_image

_SHOWN = 6  # pictures in the report
_SHOWN_SIDE = 960


@dataclass(frozen=True)
class Trained:
    frames: np.ndarray  # [V] the shot's keyframes
    poses: np.ndarray  # [V, 4, 4] corrected
    stops: np.ndarray  # [V, 3] their exposure
    history: History
    facts: Facts


def train_shot(task: Task, track: CameraTrack, shot: int, span: np.ndarray) -> Trained:
    """`span` is the part of the stage's progress that it takes."""
    recipe, device, facts = task.recipe.train, torch.device(task.device), task.job.facts()
    pinhole = track.pinhole.resized(*facts["training_size"])
    allowance = claim_memory(device, recipe.memory_budget, pinhole)
    frames = np.flatnonzero(track.keyframe & (track.shot == shot))
    views = load_views(task.job, track, frames, device, allowance.photos)
    samples, stops = Samples.of(views, pinhole), np.zeros((len(views), 3))
    is_held_out = np.arange(len(views)) % recipe.holdout == 0 if recipe.holdout else frames < 0
    if recipe.match_exposure:
        stops = solve_exposures(views, samples, pinhole)
        stops -= stops[~is_held_out].mean(0)
        gains = torch.tensor(2**stops, dtype=torch.float32, device=device)
        views = [replace(view, gain=gain) for view, gain in zip(views, gains, strict=True)]
    held_out, training = ([views[index] for index in np.flatnonzero(rows)] for rows in (is_held_out, ~is_held_out))

    most_splats = min(recipe.splats.at(len(views)), allowance.gaussians)
    seeds = arrays.load(task.job.folder("seed") / seeds_file(shot), Seeds)
    spacing = median_spacing(seeds.positions)
    seeds = (with_gaps_filled(seeds, training, pinhole) if recipe.fill_gaps else seeds).at_most(most_splats // 2)
    reach = camera_distances(track.uncorrected[frames], seeds.positions)
    population = Population.of(Gaussians.from_splats(seed_splats(seeds, reach), device), seeds.dense, reach)
    studio = Studio(device, recipe.blend == "linear", unit=float(np.median(reach)))
    schedule = Schedule(recipe, pinhole, recipe.steps.at(len(views)), len(population), most_splats)
    training_ends = float(np.interp(0.9 if held_out else 0.99, [0, 1], span))
    on_progress = task.begin("Training", float(span[0]), training_ends)
    curves = Trainer(population, training, studio, schedule, spacing).run(on_progress)

    gaussians = Gaussians(population.table[is_healthy(population.gaussians)])
    if not len(gaussians):
        raise LongtakeError("Training left no visible splats, so the solved cameras cannot match the pictures.")
    draw, on_progress = partial(studio.draw, gaussians), task.begin("Scoring", training_ends, float(span[1]))
    poses = np.array([view.pose.world_from_camera() for view in views])
    held_out = [replace(view, pose=CorrectedPose(track.uncorrected[view.frame])) for view in held_out]  # on no spring
    for view in counted(held_out if recipe.correct_poses else [], len(held_out), on_progress):
        fit_pose(view, draw, pinhole, studio.unit)
    shown = [view.frame for view in _spread(held_out or training, -(-_SHOWN // facts["shots"]))]
    scores = [
        _score(task, view, draw, pinhole, view.frame in shown) for view in held_out or _spread(training, len(shown))
    ]

    if not facts["adjusted"]:  # the fit is then the best that is known of a held-out pose; otherwise features are
        poses[is_held_out] = np.reshape([view.pose.world_from_camera() for view in held_out], (-1, 4, 4))
    splats = gaussians.to_splats()
    splats.write(task.output / splats_file(shot, recipe.blend))
    points = Points.read(task.job.folder("refine") / points_file(shot))
    points = replace(points, positions=samples.carry(points.positions, track.uncorrected[frames], poses))
    points.write(task.output / points_file(shot))
    statistics = structure(splats)
    for warning in collapse_warnings(statistics, len(seeds.positions), spacing):
        task.warn(warning)
    sizes = {"steps": schedule.steps, "most_splats": most_splats, "median_spacing": spacing}
    return Trained(frames, poses, stops, History(curves, scores, shown), statistics | sizes)


def _spread(views: list[View], most: int) -> list[View]:
    count = min(most, len(views))
    return [views[(2 * index + 1) * len(views) // (2 * count)] for index in range(count)]


@torch.no_grad()
def _score(task: Task, view: View, draw: Draw, pinhole: Pinhole, show: bool) -> Score:
    picture = draw(pinhole, view.pose.camera_from_world()).srgb(gain=view.gain)
    if show:
        size = fitted((pinhole.width, pinhole.height), _SHOWN_SIDE)
        for path, each in zip(picture_paths(task.output, view.frame), (view.photo(pinhole), picture), strict=True):
            write_image(path, resized(to_image(each), size), quality=88)
    photo, ignored = view.photo(pinhole), view.ignored(pinhole)
    return score(view.frame, picture, photo if ignored is None else torch.where(ignored, picture.clamp(0, 1), photo))
