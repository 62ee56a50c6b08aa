"""Skipping whole runs of the table that are out of view. Rows are in spatial order, so a run is a cluster.

Projection leaves each cluster's bounds, or NaN if any of it is in view and so may be about to change. So they are
never out of date, and a step reads only what it or the step before might see.
"""

from dataclasses import dataclass
from math import nan

import torch
import triton
import triton.language as tl
from torch import Tensor

from longtake.splats.gaussians import LOG_SCALE
from longtake.splats.kernels.footprints import GRADIENT_COLUMNS
from longtake.splats.kernels.gpu.compile import Pointer, kernel
from longtake.splats.kernels.gpu.warps import Row, load_row
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.vectors import apply_transposed, dot

CLUSTER = 128  # rows
_BOUNDS = 7  # the box round its means, as a centre and half sizes; and its largest scale
_SLACK = 1.001  # for rounding


@dataclass(frozen=True)
class Clusters:
    """Lists of them, each led by its length."""

    near: Tensor  # those that projection must read
    seen: Tensor  # and those of which it found any in view

    @classmethod
    def of(cls, bounds: Tensor, planes: Tensor, pose: Tensor, near: float) -> "Clusters":
        """`planes` [5, 3] bound the view, as in `raster.culling`."""
        count = bounds.shape[1]
        lists = bounds.new_zeros(2, count + 1, dtype=torch.int32)
        _cull[(triton.cdiv(count, CLUSTER),)](bounds, count, planes, pose, near, lists[0])
        return cls(*lists)

    def programs(self, each: int = 1) -> tuple[int]:
        """Enough for the longest list. The spare ones end at once, whereas a loop would cost registers."""
        return ((len(self.near) - 1) * each,)

    def gradients(self, footprints: Tensor) -> Tensor:
        """[N + 1, GRADIENT_COLUMNS] that are zero for the clusters that are seen, and unset for the rest."""
        gradients = footprints.new_empty(len(footprints), GRADIENT_COLUMNS)
        _clear[self.programs()](self.seen, gradients, gradients.numel(), num_warps=4)
        return gradients


def unknown_bounds(table: Tensor) -> Tensor:
    return table.new_full((_BOUNDS, triton.cdiv(len(table), CLUSTER)), nan)


def load_pose(pose: Pointer) -> Row:
    rotation = load_row(pose, 1, True, 3), load_row(pose + 4, 1, True, 3), load_row(pose + 8, 1, True, 3)
    return rotation, load_row(pose + 3, 4, True, 3)


def store_bounds(bounds: Pointer, count: Real, shape: Row, is_real: Real) -> None:
    for axis in tl.static_range(3):
        least, most = tl.min(tl.where(is_real, shape[axis], 1e30)), tl.max(tl.where(is_real, shape[axis], -1e30))
        tl.store(bounds + axis * count, (least + most) / 2)
        tl.store(bounds + (3 + axis) * count, (most - least) / 2 * _SLACK)
    largest = tl.maximum(tl.maximum(shape[LOG_SCALE], shape[LOG_SCALE + 1]), shape[LOG_SCALE + 2])
    tl.store(bounds + 6 * count, tl.exp(tl.max(tl.where(is_real, largest, -1e30))) * _SLACK)


def mark_seen(bounds: Pointer, cluster: Real, seen: Pointer) -> None:
    tl.store(bounds, float("nan"))  # as a global, Triton would find that it differs from itself, and refuse to launch
    tl.store(seen + 1 + tl.atomic_add(seen, 1, sem="relaxed"), cluster)


@kernel
def _cull(bounds: Pointer, count: Real, planes: Pointer, pose: Pointer, near: Real, listed: Pointer) -> None:
    cluster = tl.program_id(0) * CLUSTER + tl.arange(0, CLUSTER)
    box = load_row(bounds + cluster, count, cluster < count, _BOUNDS)
    rotation, translation = load_pose(pose)
    is_outside = cluster >= count
    for plane in tl.static_range(5):
        own = load_row(planes + 3 * plane, 1, True, 3)
        normal = apply_transposed(rotation, own)
        middle = dot(normal, box[:3]) + dot(own, translation)
        spread = dot((tl.abs(normal[0]), tl.abs(normal[1]), tl.abs(normal[2])), box[3:6])
        is_outside |= (middle - spread > box[6]) if plane < 4 else (middle + spread < near)
    is_near = tl.where(is_outside, 0, 1)
    tl.store(listed + tl.atomic_add(listed, tl.sum(is_near), sem="relaxed") + tl.cumsum(is_near), cluster, is_near > 0)


@kernel
def _clear(seen: Pointer, gradients: Pointer, size: Real) -> None:
    if tl.program_id(0) < tl.load(seen):
        first = tl.load(seen + 1 + tl.program_id(0)) * (CLUSTER * GRADIENT_COLUMNS) + tl.arange(0, CLUSTER)
        for part in tl.static_range(GRADIENT_COLUMNS):
            tl.store(gradients + first + part * CLUSTER, 0.0, first + part * CLUSTER < size)
