"""The end of a block's training, among its neighbours.

They have drawn their side of the border a little differently. With them in place, frozen, the seams close.
"""

from dataclasses import replace
from math import ceil

import numpy as np
import torch

from longtake.geometry.extent import camera_distances
from longtake.job import arrays
from longtake.job.task import Facts
from longtake.splats.block import ALONE, Masks
from longtake.splats.densify import is_healthy
from longtake.splats.gaussians import Gaussians
from longtake.splats.memory import Allowance
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.previews import Previews
from longtake.splats.scenery import Scenery
from longtake.splats.schedule import Schedule
from longtake.splats.shot import Shot
from longtake.splats.trainer import Trainer

_START = 0.7  # where it takes up the schedule: a little way back, since the splats at the border have far to go


def run(shot: Shot, block: int, allowance: Allowance) -> Facts:
    chosen, trained = shot.members(block), shot.found("train", block)
    poses, allowance = shot.cameras("survey", "train").world_from_camera[chosen], allowance.without_growth()
    population = _among_its_neighbours(shot, block, chosen, poses, allowance.gaussians())
    size, sightings = len(population), trained["sightings"]
    views = shot.views(chosen, allowance.photos(size, shot.pinhole), "survey", "train")

    steps, coverage = ceil(trained["steps"] * (1 - ALONE) / ALONE), sightings / len(views) / (1 - ALONE)
    recipe = replace(shot.recipe, densify_until=0.0, coarse_until=0.0, correct_poses=False, ignore_passing=False)
    schedule = Schedule(recipe, shot.pinhole, steps, size, size, 0.0, sightings, coverage, _START)
    watch = Previews(shot.task, shot.number, block).offer
    trainer = Trainer(population, views, CorrectedPoses(poses), shot.studio, schedule, watch=watch)
    masks = arrays.load(shot.path("train", block, "masks"), Masks)
    trainer.mask_out(dict(zip(masks.views.tolist(), masks.passing, strict=True)))
    shot.checkpoint("mend", block).run(trainer, shot.task.begin("Mending seams", 0, 1))

    own = Gaussians(population.table[~population.frozen & is_healthy(population.gaussians)])
    return shot.deliver("mend", block, own) | {"steps": trained["steps"] + sum(map(len, trainer.history))}


def _among_its_neighbours(shot: Shot, block: int, views: np.ndarray, poses: np.ndarray, room: int) -> Population:
    """Its splats, then as many of theirs as there is `room` for, frozen."""
    seen = np.flatnonzero(shot.partition.shares[views].any(0)).tolist()
    scenery, neighbours = Scenery(poses, shot.device), [shot.splats(each) for each in seen if each != block]
    own = scenery.load([shot.path("train", block, "ply")], shot.found("train", block)["gaussians"])
    others = scenery.load(neighbours, max(room - len(own), len(own) // 10))
    gaussians, count = Gaussians(torch.cat([own.table, others.table])), len(own)
    del own, others
    reach = camera_distances(poses, gaussians.means[:count].cpu().numpy())
    population = Population.of(gaussians, np.zeros(len(gaussians), bool), np.pad(reach, (0, len(gaussians) - count)))
    population.frozen[count:] = True
    return population
