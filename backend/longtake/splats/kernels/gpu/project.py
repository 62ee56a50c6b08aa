"""From the table to footprints, and a list of the Gaussians that are in view."""

from math import inf
from typing import NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from longtake.formats.harmonics import MAX_DEGREE
from longtake.splats.gaussians import HARMONICS
from longtake.splats.kernels.footprints import COLUMNS, Lens, lens_of
from longtake.splats.kernels.gpu.clusters import CLUSTER, Clusters, load_pose, mark_seen, store_bounds
from longtake.splats.kernels.gpu.compile import Pointer, kernel
from longtake.splats.kernels.gpu.warps import load_row, provided, store_packed
from longtake.splats.kernels.horizon import CELLS, cell_of
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.projection import bounds, project, ray_to
from longtake.splats.kernels.shading import decoded, harmonics_along
from longtake.splats.kernels.vectors import add, scaled
from longtake.splats.raster.culling import view_planes
from longtake.splats.raster.interface import Camera

HARMONIC_COUNT = (MAX_DEGREE + 1) ** 2


class Projection(NamedTuple):
    footprints: Tensor  # [N + 1, COLUMNS] of which the last draws nothing
    rows: Tensor  # [room] those in view, nearest first
    found: Tensor  # [1] how many they are, which may be more than there is room for
    clusters: Clusters


@kernel
def _project(
    table: Pointer, count: Real, columns: Real, pose: Pointer, lens: Lens, linear: Real, horizon: Pointer,
    boxes: Pointer, near: Pointer, seen_clusters: Pointer, keeps_all: Real,
    footprints: Pointer, depths: Pointer, rows: Pointer, found: Pointer, room: Real,
) -> None:  # fmt: skip
    if tl.program_id(0) < tl.load(near):
        cluster = tl.load(near + 1 + tl.program_id(0))
        row = cluster * CLUSTER + tl.arange(0, CLUSTER)
        shape, camera = load_row(table + row, count, row < count, HARMONICS), load_pose(pose)
        p = project(shape, camera, lens)
        is_seen, x, y, _, _ = bounds(p, lens)
        is_seen &= row < count
        angle = tl.maximum(tl.maximum(p.scales[0], p.scales[1]), p.scales[2]) / p.z
        across, down, is_small = cell_of(p.slope_x, p.slope_y, angle, lens)
        is_seen &= p.z < tl.load(horizon + down.to(tl.int32) * CELLS + across.to(tl.int32), is_seen & is_small, 1e38)
        seen = tl.sum(is_seen.to(tl.int32))
        if (seen > 0) | (keeps_all != 0):
            mark_seen(boxes + cluster, cluster, seen_clusters)
        else:
            store_bounds(boxes + cluster, tl.cdiv(count, CLUSTER), shape, row < count)
        if seen > 0:
            harmonics, color = harmonics_along(ray_to(shape, camera)), (0.5, 0.5, 0.5)
            for k in tl.static_range(HARMONIC_COUNT):
                column = HARMONICS + 3 * k
                coefficients = load_row(table + column * count + row, count, provided(column < columns, is_seen), 3)
                color = add(color, scaled(harmonics[k], coefficients))
            channels = (
                decoded(color[0], linear != 0),
                decoded(color[1], linear != 0),
                decoded(color[2], linear != 0),
                p.z,
            )
            footprint = (x, y, p.across, p.shear, p.down, p.log_opacity) + channels
            store_packed(footprints + row * COLUMNS, footprint, is_seen)

            slot = tl.atomic_add(found, seen, sem="relaxed") + tl.cumsum(is_seen.to(tl.int32)) - 1
            tl.store(depths + slot, p.z, is_seen & (slot < room))
            tl.store(rows + slot, row, is_seen & (slot < room))


def forward(
    table: Tensor, columns: int, camera: Camera, linear: bool, room: int, boxes: Tensor,
    horizon: Tensor | None = None, keeps_all: bool = False,
) -> Projection:  # fmt: skip
    """Only the first `columns` of the table count. `boxes` are its clusters' bounds, which this keeps up to date."""
    count, pose = len(table), camera.camera_from_world
    footprints, depths = table.new_empty(count + 1, COLUMNS), table.new_full((room,), inf)
    footprints[count].fill_(-1e9)
    rows, found = (table.new_empty(size, dtype=torch.int32) for size in (room, 1))
    clusters = Clusters.of(boxes, view_planes(camera), pose, camera.near)
    horizon = table.new_full((CELLS, CELLS), inf) if horizon is None else horizon
    scene = table, count, columns, pose, lens_of(camera), int(linear), horizon
    lists = boxes, clusters.near, clusters.seen, int(keeps_all)
    _project[clusters.programs()](*scene, *lists, footprints, depths, rows, found.zero_(), room, num_warps=4)
    return Projection(footprints, rows.index_select(0, depths.argsort(stable=True)), found, clusters)
