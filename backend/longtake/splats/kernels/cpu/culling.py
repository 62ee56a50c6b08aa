"""Finding the Gaussians in view, without reading the runs of the table that are known to be out of it.

As on the GPU, a run's bounds are forgotten whenever any of it is in view, since it may be about to change.
"""

from math import exp, inf, nan, sqrt

import numpy as np
from numba import prange

from longtake.splats.gaussians import LOG_SCALE, MEAN
from longtake.splats.kernels.cpu.compile import threaded
from longtake.splats.kernels.cpu.project import read
from longtake.splats.kernels.footprints import Lens
from longtake.splats.kernels.horizon import cell_of
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.vectors import Vector, add, dot, scaled

_RUN = 64  # rows
_RADIUS, _SCALE = 3, 4  # a run's bounds are a ball round its means, and its largest scale
_SLACK = 1.001  # for rounding


def unknown_bounds(rows: int) -> np.ndarray:
    return np.full((-(-rows // _RUN), _SCALE + 1), nan, np.float32)


def no_bounds(rows: int) -> np.ndarray:
    """For a single look, which would not repay finding them."""
    return np.full_like(unknown_bounds(rows), (0, 0, 0, inf, inf))


def _distance(planes: np.ndarray, plane: int, point: Vector) -> float:
    return dot(read(planes, plane, 0), point) + planes[plane, 3]


def _may_show(centre: Vector, radius: Real, scale: Real, sight: tuple) -> bool:
    """Whether any Gaussian of up to that `scale` can, with its mean in that ball."""
    planes, lengths, pose, lens, horizon = sight
    for side in range(4):
        if not _distance(planes, side, centre) - radius * lengths[side] < scale:
            return False
    x, y, z = _distance(pose, 0, centre), _distance(pose, 1, centre), _distance(pose, 2, centre)
    front, back = z - radius, z + radius
    if not lens.near <= front < inf:
        return back >= lens.near
    least = min((x - radius) / front, (x - radius) / back), min((y - radius) / front, (y - radius) / back)
    most = max((x + radius) / front, (x + radius) / back), max((y + radius) / front, (y + radius) / back)
    left, top, is_small = cell_of(least[0], least[1], scale / front, lens)
    right, bottom, _ = cell_of(most[0], most[1], 0.0, lens)
    furthest = 0.0 if is_small else inf
    for row in range(int(top), int(bottom) + 1):
        for column in range(int(left), int(right) + 1):
            furthest = max(furthest, horizon[row, column])
    return front <= furthest


def _bound(table: np.ndarray, start: int, end: int, bounds: np.ndarray, run: int) -> None:
    centre, radius, largest = (0.0, 0.0, 0.0), 0.0, -inf
    for i in range(start, end):
        centre = add(centre, scaled(1 / (end - start), read(table, i, MEAN)))
    bounds[run, 0], bounds[run, 1], bounds[run, 2] = centre
    for i in range(start, end):
        offset = add(read(table, i, MEAN), scaled(-1.0, read(bounds, run, 0)))
        radius, largest = max(radius, dot(offset, offset)), max(largest, max(read(table, i, LOG_SCALE)))
    bounds[run, _RADIUS], bounds[run, _SCALE] = _SLACK * sqrt(radius), _SLACK * exp(largest)


@threaded
def in_view(
    table: np.ndarray, bounds: np.ndarray, planes: np.ndarray, pose: np.ndarray, lens: Lens, horizon: np.ndarray
) -> np.ndarray:
    """[N] bool. The four side `planes` are as in `raster.culling`, and `bounds` are brought up to date."""
    inside, lengths = np.zeros(len(table), np.bool_), np.empty(4, np.float32)
    for side in range(4):
        lengths[side] = sqrt(dot(read(planes, side, 0), read(planes, side, 0)))
    for run in prange(len(bounds)):
        sight, centre = (planes, lengths, pose, lens, horizon), read(bounds, run, 0)
        is_known = dot(centre, centre) < inf
        if is_known and not _may_show(centre, bounds[run, _RADIUS], bounds[run, _SCALE], sight):
            continue
        start, end, is_seen = run * _RUN, min((run + 1) * _RUN, len(table)), False
        for i in range(start, end):
            inside[i] = _may_show(read(table, i, MEAN), np.float32(0), exp(max(read(table, i, LOG_SCALE))), sight)
            is_seen |= inside[i]
        if is_seen:
            bounds[run, 0] = nan
        elif not is_known:
            _bound(table, start, end, bounds, run)
    return inside
