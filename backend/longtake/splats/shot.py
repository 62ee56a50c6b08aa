"""Training one shot, and writing its splats, points and pictures."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from longtake.formats.cameras import CameraTrack
from longtake.formats.points import Points
from longtake.geometry.seeds import Seeds, seeds_file
from longtake.job import arrays
from longtake.job.folder import points_file, splats_file
from longtake.job.recipe import Growth
from longtake.job.task import Facts, Task
from longtake.report.history import History, Score, picture_paths
from longtake.splats.device import claim_memory
from longtake.splats.evaluate import collapse_warnings, fit_poses, score, structure
from longtake.splats.fitting import Fit, fit
from longtake.splats.samples import Samples
from longtake.splats.studio import to_image
from longtake.splats.views import load_views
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
    seeds = arrays.load(task.job.folder("seed") / seeds_file(shot), Seeds)
    recipe = replace(recipe, splats=Growth.fixed(min(recipe.splats.at(len(views)), allowance.gaussians)))
    training_ends = float(np.interp(0.9 if recipe.holdout else 0.99, [0, 1], span))
    done = fit(views, seeds, pinhole, recipe, facts, device, task.begin("Training", float(span[0]), training_ends))

    task.begin("Scoring", training_ends, float(span[1]))
    held_out, fitted_poses = np.flatnonzero(done.is_held_out), done.poses.copy()
    if len(held_out) and recipe.correct_poses:
        found = fit_poses(done.gaussians, [done.views[view] for view in held_out], done.studio, pinhole, done.is_rough)
        fitted_poses[held_out] = found.world_from_camera()
    shown = _spread(held_out if len(held_out) else np.arange(len(views)), -(-_SHOWN // facts["shots"]))
    scored = held_out if len(held_out) else shown
    scores = [_score(task, done, view, fitted_poses[view], view in shown) for view in scored.tolist()]

    poses = done.poses if facts["adjusted"] else fitted_poses  # features, if they were used, know a held-out pose best
    splats = done.gaussians.to_splats()
    splats.write(task.output / splats_file(shot, recipe.blend))
    points = Points.read(task.job.folder("refine") / points_file(shot)).joined(done.dense_points)
    moved = Samples.of(views, pinhole).carry(points.positions, track.uncorrected[frames], poses)
    replace(points, positions=moved).write(task.output / points_file(shot))
    statistics, schedule = structure(splats), done.schedule
    for warning in collapse_warnings(statistics, schedule.seeds, schedule.spacing):
        task.warn(warning)
    sizes = {"steps": schedule.steps, "most_splats": schedule.most_splats, "median_spacing": schedule.spacing}
    statistics["points"] = len(points)
    stops = np.log2([view.gain for view in done.views])
    return Trained(frames, poses, stops, History(done.curves, scores, frames[shown].tolist()), statistics | sizes)


def _spread(views: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(views))
    return views[(2 * np.arange(count) + 1) * len(views) // (2 * count)]


@torch.no_grad()
def _score(task: Task, done: Fit, index: int, world_from_camera: np.ndarray, show: bool) -> Score:
    view, pinhole = done.views[index], done.schedule.pinhole
    render = done.studio.draw(done.gaussians, pinhole, torch.from_numpy(np.linalg.inv(world_from_camera)))
    picture, photo, ignored = render.srgb(gain=view.gain), view.photo(pinhole), view.excluded(pinhole)
    if show:
        size = fitted((pinhole.width, pinhole.height), _SHOWN_SIDE)
        for path, each in zip(picture_paths(task.output, view.frame), (photo, picture), strict=True):
            write_image(path, resized(to_image(each), size), quality=88)
    return score(view.frame, picture, photo if ignored is None else torch.where(ignored, picture.clamp(0, 1), photo))
