"""Where to look for surfaces: shells around the camera's path, each twice as far out and as coarse as the last."""

from dataclasses import dataclass
from itertools import product

import numpy as np

BRICK = 8  # cells on a side
_NEAREST = 0.15  # the share of the points that were seen from within half of the first shell's radius
_FURTHEST = 8  # times the typical depth; beyond it is sky, or as good as
_MARGIN = 1.5  # cells around a point that a surface may pass through
_KEY = (2**20,) * 3


@dataclass(frozen=True)
class Shell:
    inner: float  # distances from the path, which overlap the neighbours' so that no gap shows
    outer: float
    cell: float
    origin: np.ndarray  # [3] of its grid
    bricks: np.ndarray  # [B, 3] the first cell of each that has a point in or near it


def shells_around(points: np.ndarray, reach: np.ndarray, depths: np.ndarray, detail: float) -> list[Shell]:
    """`detail` is the cells in a shell's radius. Each point has a `reach` from the path, and was seen at a depth.

    The ground underfoot is only ever seen from afar, so the depths set the finest cells.
    """
    shells, inner, outer = [], 0.0, 2 * np.quantile(depths, _NEAREST)
    furthest = min(_FURTHEST * np.median(depths), reach.max())
    while inner < furthest:
        cell = outer / detail
        least, most = inner - cell, outer + 2 * cell
        if len(own := points[(least < reach) & (reach < most)]):
            origin = own.min(0) - BRICK * cell
            shells.append(Shell(least, most, cell, origin, BRICK * _bricks_near((own - origin) / cell)))
        inner, outer = outer, 2 * outer
    return shells


def _bricks_near(places: np.ndarray) -> np.ndarray:
    corners = (((places + step) / BRICK).astype(int) for step in product((-_MARGIN, _MARGIN), repeat=3))
    keys = [np.unique(np.ravel_multi_index(tuple(each.T), _KEY, "clip")) for each in corners]
    return np.column_stack(np.unravel_index(np.unique(np.concatenate(keys)), _KEY))
