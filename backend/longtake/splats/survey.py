"""The first part of training: deciding on the blocks, with a coarse model of the whole shot if it needs several.

That model gives every block the same poses, exposures and background, and shows what each view sees.
"""

from dataclasses import replace

import numpy as np
import torch

from longtake.job.recipe import Growth
from longtake.job.task import Facts, counted
from longtake.splats.fitting import Fit, fit
from longtake.splats.horizons import Horizons, furthest_in, horizons_from
from longtake.splats.memory import Allowance
from longtake.splats.partition import Partition
from longtake.splats.previews import Previews
from longtake.splats.priors import inverse_depth
from longtake.splats.shot import Corrections, Shot
from longtake.splats.steps.lesson import glimpse
from longtake.splats.warping import slopes_of

_SIDES = (480, 340, 240, 160)  # pixels on the long side: the first at which all photos fit
_STEPS, _SPLATS = 0.3, 0.08  # as shares of the shot's
_FEWEST_SPLATS = 100
_FEWEST_VIEWS = 4  # for each block
_PROBES = 20  # of what a view sees, along its long side
_WORTHWHILE = 0.8  # more blocks must cut the views of the largest to this share
_MOST_OVERLAP = 3  # blocks that a view may have to train; beyond it, smaller blocks would only repeat the work


def run(shot: Shot, block: int, allowance: Allowance) -> Facts:
    count, recipe = len(shot.frames), shot.recipe
    partition, facts, done = Partition.whole(count), {}, None
    if recipe.blocks > _most_blocks(shot):
        shot.task.warn(f"A shot of {count} keyframes is trained in no more than {_most_blocks(shot)} blocks.")
    fits = allowance.holds(recipe.splats.at(count), count, shot.pinhole)
    if _most_blocks(shot) > 1 and (recipe.blocks > 1 or not (recipe.blocks or fits)):
        done = _coarse(shot, allowance)
        seen, horizons = _seen(shot, done)
        partition, facts = _partition(shot, seen, allowance), {"is_rough": done.is_rough}
        gains = np.array([view.gain for view in done.views])
        shot.save("survey", 0, "cameras", Corrections(np.arange(count), done.poses, gains))
        shot.save("survey", 0, "horizons", Horizons(np.arange(count), horizons))
        shot.deliver("survey", 0, done.gaussians)
    shot.save("survey", 0, "partition", partition)
    if done:
        for each in range(len(partition)):
            shot.show(each, done)
    return {"blocks": len(partition), "waves": partition.waves(), **facts}


def _most_blocks(shot: Shot) -> int:
    return max(int(np.count_nonzero(~shot.is_held_out)) // _FEWEST_VIEWS, 1)


def _holds(shot: Shot, allowance: Allowance, views: int) -> bool:
    """Whether a block with so many views fits."""
    share = views / np.count_nonzero(~shot.is_held_out)
    return allowance.holds(int(share * shot.recipe.splats.at(len(shot.frames))), views, shot.pinhole)


def _coarse(shot: Shot, allowance: Allowance) -> Fit:
    count, full, recipe = len(shot.frames), shot.pinhole, shot.recipe
    splats = allowance.gaussians(max(_SPLATS * recipe.splats.at(count), _FEWEST_SPLATS))
    sizes = [full.scaled(min(side / max(full.width, full.height), 0.5)) for side in _SIDES]
    size = next((each for each in sizes if allowance.holds(splats, count, each)), sizes[-1])
    steps = recipe.steps.scaled(_STEPS)
    recipe = replace(recipe, steps=steps, splats=Growth.fixed(splats), stereo_side=0, ignore_passing=False)
    views = shot.views(np.arange(count), allowance.photos(splats, size), size=size)
    on_progress = shot.task.begin("Surveying the scene", 0, 0.9)
    checkpoint, watch = shot.checkpoint("survey", 0), Previews(shot.task, shot.number, 0).offer
    return fit(views, shot.seeds(), size, recipe, shot.facts, shot.device, on_progress, checkpoint, watch=watch)


@torch.no_grad()
def _seen(shot: Shot, done: Fit) -> tuple[np.ndarray, np.ndarray]:
    """[V, P, 3] the points that each view sees at a grid of pixels, and its horizon."""
    size, studio, nearness, furthest = done.schedule.pinhole, done.studio, [], []
    grid = size.scaled(_PROBES / max(size.width, size.height))
    for pose in counted(np.linalg.inv(done.poses), len(done.poses), shot.task.begin("Planning blocks", 0.9, 1)):
        channels = studio.draw(done.gaussians, size, torch.from_numpy(pose)).channels()
        *_, depth, alpha = glimpse(channels, grid)
        furthest.append(furthest_in(channels))
        nearness.append(inverse_depth(depth, alpha, studio.unit) / studio.unit)
    seen = (slopes_of(grid, nearness[0]) / torch.stack(nearness)[..., None]).flatten(1, 2).cpu().numpy()
    seen = seen @ done.poses[:, :3, :3].swapaxes(1, 2) + done.poses[:, None, :3, 3]
    return seen, horizons_from(torch.stack(furthest).cpu().numpy())


def _partition(shot: Shot, seen: np.ndarray, allowance: Allowance) -> Partition:
    """The fewest blocks that fit, or else that help. None do where all views see everything, as in an orbit."""
    if shot.recipe.blocks:
        return Partition.of(seen, min(shot.recipe.blocks, _most_blocks(shot)))
    trained = int(np.count_nonzero(~shot.is_held_out))
    best, largest = Partition.whole(len(seen)), trained
    for blocks in range(2, _most_blocks(shot) + 1):
        partition = Partition.of(seen, blocks)
        sizes = [len(partition.members(block, ~shot.is_held_out)) for block in range(blocks)]
        if sum(sizes) > _MOST_OVERLAP * trained:
            break
        if _holds(shot, allowance, max(sizes)):
            return partition
        if max(sizes) < _WORTHWHILE * largest:
            best, largest = partition, max(sizes)
    return best
