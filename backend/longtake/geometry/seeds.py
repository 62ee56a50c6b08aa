"""Thinning the point cloud where it is dense, and nowhere else."""

from dataclasses import dataclass

import numpy as np

from longtake.formats.points import Points
from longtake.geometry.extent import neighbour_distances
from longtake.geometry.groups import group, sums
from longtake.job.folder import shot_file
from longtake.job.recipe import SeedRecipe


@dataclass(frozen=True)
class Seeds:
    positions: np.ndarray  # [N, 3]
    colors: np.ndarray  # [N, 3] sRGB, 0 to 1
    dense: np.ndarray  # [N] bool: from a dense region, where the prior says exactly where a surface is

    def at_most(self, count: int) -> "Seeds":
        return self[np.sort(np.random.default_rng(0).permutation(len(self.positions))[:count])]

    def __getitem__(self, rows: np.ndarray) -> "Seeds":
        return Seeds(self.positions[rows], self.colors[rows], self.dense[rows])

    def joined(self, others: "Seeds") -> "Seeds":
        return Seeds(*map(np.concatenate, zip(vars(self).values(), vars(others).values(), strict=True)))


def seeds_file(shot: int) -> str:
    return shot_file("seeds", shot, "npz")


def median_spacing(positions: np.ndarray) -> float:
    """The median distance from a point to its nearest neighbour, not counting exact twins."""
    return float(np.median(neighbour_distances(np.unique(positions, axis=0), 1)))


def voxelise_selectively(points: Points, recipe: SeedRecipe, most: int) -> Seeds:
    """Merge the points of dense regions voxel by voxel. Uniform voxels would also eat thin, sparse structure.

    Voxels grow, and with them the radius that defines a dense region, until at most `most` seeds remain.
    """
    positions = points.positions.astype(np.float64)
    values = np.column_stack([positions, points.colors / 255])
    crowding = neighbour_distances(positions, recipe.neighbours)[:, -1]
    spacing = median_spacing(positions)
    while True:
        dense = crowding <= recipe.radius * spacing
        voxel_of_point = group(np.floor((positions[dense] - positions.min(0)) / (recipe.voxel * spacing)))
        if voxel_of_point.max(initial=-1) + 1 + np.count_nonzero(~dense) <= most:
            break
        spacing *= 1.5
    weights = points.confidence[dense, None] + 1e-6
    merged = sums(voxel_of_point, weights * values[dense]) / sums(voxel_of_point, weights)
    seeds = np.concatenate([merged, values[~dense]])
    return Seeds(seeds[:, :3], seeds[:, 3:], np.arange(len(seeds)) < len(merged))
