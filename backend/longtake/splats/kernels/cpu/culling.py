"""The only passes of a step that read every Gaussian."""

from math import exp

import numpy as np
from numba import prange

from longtake.splats.gaussians import LOG_SCALE, MEAN
from longtake.splats.kernels.cpu.compile import threaded
from longtake.splats.kernels.cpu.project import read
from longtake.splats.kernels.footprints import Lens
from longtake.splats.kernels.horizon import cell_of
from longtake.splats.kernels.vectors import Vector, dot


def _distance(planes: np.ndarray, plane: int, point: Vector) -> float:
    return dot(read(planes, plane, 0), point) + planes[plane, 3]


@threaded
def inside_planes(table: np.ndarray, planes: np.ndarray, near: float) -> np.ndarray:
    inside = np.empty(len(table), np.bool_)
    for i in prange(len(table)):
        mean = read(table, i, MEAN)
        outside = max(max(_distance(planes, 0, mean), _distance(planes, 1, mean)), _distance(planes, 2, mean))
        outside = max(outside, _distance(planes, 3, mean))
        inside[i] = _distance(planes, 4, mean) >= near and (
            outside < 0 or outside < exp(max(read(table, i, LOG_SCALE)))
        )
    return inside


@threaded
def hide(table: np.ndarray, pose: np.ndarray, lens: Lens, horizon: np.ndarray, inside: np.ndarray) -> None:
    """Take those that are beyond the `horizon` out of the Gaussians that are [N] `inside` the view."""
    for i in prange(len(table)):
        if inside[i]:
            mean = read(table, i, MEAN)
            x, y, z = _distance(pose, 0, mean), _distance(pose, 1, mean), _distance(pose, 2, mean)
            column, row, is_small = cell_of(x / z, y / z, exp(max(read(table, i, LOG_SCALE))) / z, lens)
            inside[i] = not (is_small and z > horizon[int(row), int(column)])
