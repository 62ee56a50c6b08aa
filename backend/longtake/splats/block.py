"""Training one block. It trains on all that its views see, and keeps what lies within it, so no surface is doubled."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch

from longtake.formats.points import Points
from longtake.geometry.extent import camera_distances
from longtake.job.folder import replacing
from longtake.job.recipe import Growth, TrainRecipe
from longtake.job.task import Facts
from longtake.splats.evaluate import collapse_warnings
from longtake.splats.fitting import Fit, Surroundings, fit
from longtake.splats.gaussians import Gaussians
from longtake.splats.horizons import Horizons
from longtake.splats.memory import Allowance
from longtake.splats.samples import Samples
from longtake.splats.scenery import Scenery
from longtake.splats.shot import Corrections, Shot

ALONE = 0.8  # the share of its steps that a block takes without its neighbours
_OUTSIDE = 0.15  # the urgency of growth outside the block, against 1 within
_COARSE_SHARE = 0.25  # of a block's splats, at most, come from the survey
_FULL = 0.99  # of the splats that fit
_NEARLY = 2.0  # seeds are taken from up to this many times as far as their nearest camera


@dataclass(frozen=True)
class Masks:
    views: np.ndarray  # [M] among those that trained the block
    passing: np.ndarray  # [M, h, w]


def train(shot: Shot, block: int, allowance: Allowance) -> Facts:
    if shot.coarse and shot.task.job.is_stopping() and not shot.checkpoint("train", block).path.exists():
        return _left_coarse(shot, block, allowance)
    chosen = shot.members(block) if shot.coarse else np.arange(len(shot.frames))
    done = (_fit_block if shot.coarse else _fit_whole)(shot, block, chosen, allowance)
    if len(shot.partition) * shot.facts["shots"] > 1:
        shot.show(block, done)

    is_home, gains = shot.partition.is_home(block)[chosen], np.array([view.gain for view in done.views])
    shot.save("train", block, "cameras", Corrections(chosen[is_home], done.poses[is_home], gains[is_home]))
    if shot.coarse:
        shot.save("train", block, "horizons", Horizons(chosen[is_home], done.horizons[is_home]))
    shot.save("train", block, "masks", Masks(np.array(list(done.masks), int), np.array(list(done.masks.values()))))
    facts, schedule = shot.deliver("train", block, _own(shot, block, done.gaussians)), done.schedule
    if facts["gaussians"] and not shot.task.job.is_stopping():
        for warning in collapse_warnings(facts | {"gaussians": len(done.gaussians)}, schedule.seeds, schedule.spacing):
            shot.task.warn(warning)
    if len(done.gaussians) > _FULL * allowance.gaussians():
        shot.task.warn("Memory has limited the number of splats, which may cost some detail.")
    _save_points(shot, block, _moved_points(shot, block, chosen, done))
    return facts | {
        "is_rough": done.is_rough,
        "curves": done.curves,
        "steps": int(done.curves["step"][-1]),
        "most_splats": min(schedule.most_splats, _quota(shot)),
        "median_spacing": schedule.spacing,
        "sightings": schedule.sightings,
    }


def _fit_whole(shot: Shot, block: int, chosen: np.ndarray, allowance: Allowance) -> Fit:
    splats = allowance.gaussians(shot.recipe.splats.at(len(chosen)))
    views = shot.views(chosen, allowance.photos(splats, shot.pinhole))
    recipe, on_progress = replace(shot.recipe, splats=Growth.fixed(splats)), shot.task.begin("Training", 0, 1)
    checkpoint, watch = shot.checkpoint("train", block), shot.previews(block).offer
    return fit(views, shot.seeds(), shot.pinhole, recipe, shot.facts, shot.device, on_progress, checkpoint, watch=watch)


def _fit_block(shot: Shot, block: int, chosen: np.ndarray, allowance: Allowance) -> Fit:
    recipe, seeds = _share_of(shot, len(chosen), allowance), shot.seeds()
    poses, splats = shot.cameras("survey").world_from_camera, recipe.splats.least
    reach, own_reach = (camera_distances(each, seeds.positions) for each in (poses, poses[chosen]))
    seeds = seeds[(own_reach <= _NEARLY * reach) | shot.is_within(block, torch.from_numpy(seeds.positions)).numpy()]

    assert shot.coarse
    coarse = Scenery(poses[chosen], shot.device).load([shot.coarse], int(_COARSE_SHARE * splats))
    end = ALONE if len(shot.partition) > 1 else 1.0
    around = Surroundings(coarse, lambda means: torch.where(shot.is_within(block, means), 1.0, _OUTSIDE), end)
    views, facts = shot.views(chosen, allowance.photos(splats, shot.pinhole), "survey"), shot.facts | {"adjusted": True}
    on_progress = shot.task.begin(f"Training block {block + 1} of {len(shot.partition)}", 0, 1)
    checkpoint, watch = shot.checkpoint("train", block), shot.previews(block).offer
    return fit(views, seeds, shot.pinhole, recipe, facts, shot.device, on_progress, checkpoint, around, watch)


def _share_of(shot: Shot, views: int, allowance: Allowance) -> TrainRecipe:
    """Each view gets as many steps and splats as it would in one block."""
    recipe, count, share = shot.recipe, len(shot.frames), views / np.count_nonzero(~shot.is_held_out)
    steps, splats = ceil(share * recipe.steps.at(count)), allowance.gaussians(share * recipe.splats.at(count))
    return replace(recipe, steps=Growth.fixed(steps), splats=Growth.fixed(splats), holdout=0, match_exposure=False)


def _quota(shot: Shot) -> int:
    return shot.recipe.splats.at(len(shot.frames)) // len(shot.partition)


def _own(shot: Shot, block: int, gaussians: Gaussians) -> Gaussians:
    """Those within the block; over its quota, the most opaque."""
    rows, quota = shot.is_within(block, gaussians.means).nonzero().squeeze(1), _quota(shot)
    if len(rows) > quota:
        rows = rows[gaussians.opacity_logits[rows].topk(quota).indices.sort().values]
    return gaussians if len(rows) == len(gaussians) else Gaussians(gaussians.table[rows])


def _left_coarse(shot: Shot, block: int, allowance: Allowance) -> Facts:
    """For a block that is asked to stop before it has begun."""
    assert shot.coarse
    coarse = Scenery(shot.track.uncorrected[shot.frames], shot.device).load([shot.coarse], allowance.gaussians())
    _save_points(shot, block, _points_within(shot, block, shot.points))
    return shot.found("survey") | shot.deliver("train", block, _own(shot, block, coarse))


def _moved_points(shot: Shot, block: int, chosen: np.ndarray, done: Fit) -> Points:
    """The block's sparse and dense points, where the corrected cameras would have put them."""
    trained = np.flatnonzero(~done.is_held_out)
    views = [done.views[view] for view in trained]
    samples, moved = Samples.of(views, shot.pinhole), []
    solved, surveyed = shot.track.uncorrected[shot.frames[chosen[trained]]], [view.world_from_camera for view in views]
    for points, before in ((shot.points, solved), (done.dense_points, np.array(surveyed))):
        points = _points_within(shot, block, points)
        moved.append(replace(points, positions=samples.carry(points.positions, before, done.poses[trained])))
    return Points.joined(*moved)


def _points_within(shot: Shot, block: int, points: Points) -> Points:
    return points[shot.is_within(block, torch.from_numpy(points.positions)).numpy()]


def _save_points(shot: Shot, block: int, points: Points) -> None:
    with replacing(shot.path("train", block, "points")) as temporary:
        points.write(temporary)
