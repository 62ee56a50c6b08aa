"""From the table to footprints, and a list of the Gaussians that are in view."""

from math import inf

import torch
import triton
import triton.language as tl
from torch import Tensor

from longtake.formats.harmonics import MAX_DEGREE
from longtake.splats.gaussians import HARMONICS
from longtake.splats.kernels.footprints import COLUMNS, Lens
from longtake.splats.kernels.gpu.compile import Pointer, kernel
from longtake.splats.kernels.gpu.warps import Row, load_row, provided, store_packed
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.projection import bounds, project, ray_to
from longtake.splats.kernels.shading import decoded, harmonics_along
from longtake.splats.kernels.vectors import add, scaled

_BLOCK = 128
HARMONIC_COUNT = (MAX_DEGREE + 1) ** 2


def load_pose(pose: Pointer) -> Row:
    rotation = load_row(pose, 1, True, 3), load_row(pose + 4, 1, True, 3), load_row(pose + 8, 1, True, 3)
    return rotation, load_row(pose + 3, 4, True, 3)


@kernel
def _project(
    table: Pointer, count: Real, columns: Real, pose: Pointer, lens: Lens, linear: Real,
    footprints: Pointer, depths: Pointer, rows: Pointer, found: Pointer, room: Real,
) -> None:  # fmt: skip
    row = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    shape, camera = load_row(table + row, count, row < count, HARMONICS), load_pose(pose)
    p = project(shape, camera, lens)
    is_seen, x, y, _, _ = bounds(p, lens)
    is_seen &= row < count
    seen = tl.sum(is_seen.to(tl.int32))
    if seen > 0:
        harmonics, color = harmonics_along(ray_to(shape, camera)), (0.5, 0.5, 0.5)
        for k in tl.static_range(HARMONIC_COUNT):
            column = HARMONICS + 3 * k
            coefficients = load_row(table + column * count + row, count, provided(column < columns, is_seen), 3)
            color = add(color, scaled(harmonics[k], coefficients))
        channels = decoded(color[0], linear != 0), decoded(color[1], linear != 0), decoded(color[2], linear != 0), p.z
        footprint = (x, y, p.across, p.shear, p.down, p.log_opacity) + channels
        store_packed(footprints + row * COLUMNS, footprint, is_seen)

        slot = tl.atomic_add(found, seen, sem="relaxed") + tl.cumsum(is_seen.to(tl.int32)) - 1
        tl.store(depths + slot, p.z, is_seen & (slot < room))
        tl.store(rows + slot, row, is_seen & (slot < room))


def forward(table: Tensor, columns: int, pose: Tensor, lens: Lens, linear: bool, room: int) -> tuple[Tensor, ...]:
    """Footprints [N + 1, COLUMNS], of which the last draws nothing; the rows in view [room], nearest first; and [1] how
    many those are, which may be more than there is room for. Only the first `columns` of the table count.
    """
    count = len(table)
    footprints, depths = table.new_empty(count + 1, COLUMNS), table.new_full((room,), inf)
    footprints[count].fill_(-1e9)
    rows, found = (table.new_empty(size, dtype=torch.int32) for size in (room, 1))
    outputs = footprints, depths, rows, found.zero_(), room
    _project[(triton.cdiv(count, _BLOCK),)](table, count, columns, pose, lens, int(linear), *outputs, num_warps=4)
    return footprints, rows.index_select(0, depths.argsort(stable=True)), found
