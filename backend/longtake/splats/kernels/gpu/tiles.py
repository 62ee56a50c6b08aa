"""Listing for each tile the footprints that reach it, nearest first. A pair is one footprint in one tile.

Pairs are made in order of depth, so a stable sort on the tile alone finishes the lists.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from longtake.splats.kernels.footprints import (
    ACROSS,
    COLUMNS,
    DOWN,
    LOG_LEAST_ALPHA,
    LOG_OPACITY,
    SHEAR,
    X,
    Y,
    vertical_extent,
)
from longtake.splats.kernels.gpu.compile import WARP, Pointer, kernel
from longtake.splats.kernels.gpu.warps import Row, load_packed
from longtake.splats.kernels.numbers import Real, clamp

TILE_WIDTH, TILE_HEIGHT = 16, 8
_BLOCK_BITS, _DIGIT = 6, 5  # of an index in a block, and of a lane
_BLOCK = 1 << _BLOCK_BITS
_SAME_SUMS = {"num_warps": 1, "enable_fp_fusion": False}  # both kernels must round alike


class Grid(NamedTuple):
    """A picture cut into tiles, in pixels."""

    width: int
    height: int

    @property
    def tiles(self) -> int:
        return triton.cdiv(self.width, TILE_WIDTH) * triton.cdiv(self.height, TILE_HEIGHT)


@dataclass(frozen=True)
class Tiles:
    """Tile t, counted along rows, blends the footprints owners[order[starts[t]:starts[t + 1]]]."""

    grid: Grid
    starts: Tensor
    order: Tensor
    owners: Tensor
    keys: Tensor  # each pair's tile; past the last pair, and for a footprint that reaches none, the number of tiles
    needed: Tensor  # [1] how many pairs there are, which may be more than there was room for


def _tiles_between(least: Real, most: Real, pixels: Real, side: tl.constexpr) -> Row:
    """The first of the tiles that hold a pixel's centre from `least` to `most`, and the one after the last."""
    first = tl.ceil(clamp(least - 0.5, 0.0, pixels.to(tl.float32))).to(tl.int32)
    last = tl.floor(clamp(most - 0.5, -1.0, pixels - 1.0)).to(tl.int32)
    return first // side, tl.where(first <= last, last // side + 1, first // side)


def _walk(footprints: Pointer, row: Real, is_real: Real, width: Real, height: Real, wanted: Real) -> Row:
    """Count a footprint's tiles column by column, up to number `wanted`. Returns the count and that tile."""
    f = load_packed(footprints + row * COLUMNS, is_real, LOG_OPACITY + 1)
    radius = tl.sqrt(f[LOG_OPACITY] - LOG_LEAST_ALPHA)
    column, end = _tiles_between(f[X] - radius / f[ACROSS], f[X] + radius / f[ACROSS], width, TILE_WIDTH)
    count, tile = tl.zeros_like(row), tl.zeros_like(row)
    goes_on = is_real & (column < end)
    while tl.max(goes_on.to(tl.int32)) > 0:
        left = column * TILE_WIDTH + 0.5 - f[X]
        top, bottom = vertical_extent(f[ACROSS], f[SHEAR], f[DOWN], radius, left, left + (TILE_WIDTH - 1))
        first, after = _tiles_between(f[Y] + top, f[Y] + bottom, height, TILE_HEIGHT)
        tile = tl.where(goes_on, (first + wanted - count) * tl.cdiv(width, TILE_WIDTH) + column, tile)
        count += tl.where(goes_on, after - first, 0)
        column += 1
        goes_on &= (column < end) & (count <= wanted)
    return count, tile


@kernel
def _count(
    footprints: Pointer, rows: Pointer, found: Pointer, room: Real, width: Real, height: Real, counts: Pointer
) -> None:
    slot = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    is_real = slot < tl.minimum(tl.load(found), room)
    count, _ = _walk(footprints, tl.load(rows + slot, is_real, 0), is_real, width, height, 2**30)
    tl.store(counts + slot, tl.maximum(count, is_real.to(tl.int32)), slot < room)  # so that `_slots_of` is bounded


def _slots_of(pair: Real, first: Real, ends: Pointer, slots: Real, digits: Real) -> Row:
    """The footprint that each of a block's pairs belongs to, and that footprint's first pair.

    The whole warp looks for the `first` pair's, a digit at a time. The others' are within a block of that.
    """
    common = 0
    for digit in range(digits):
        stride = 1 << (_DIGIT * (digits - 1 - digit))
        further = common + stride * (tl.arange(0, WARP) + 1)
        common += stride * tl.sum((tl.load(ends + tl.minimum(further, slots) - 1) <= first).to(tl.int32))
    slot = common + tl.zeros_like(pair)
    for bit in tl.static_range(_BLOCK_BITS - 1, -1, -1):
        further = tl.minimum(slot + (1 << bit), slots)
        slot = tl.where(tl.load(ends + further - 1).to(tl.int32) <= pair, further, slot)
    return slot, tl.load(ends + slot - 1, slot > 0, 0).to(tl.int32)


@kernel
def _pair(
    footprints: Pointer, rows: Pointer, ends: Pointer, slots: Real, digits: Real, width: Real, height: Real,
    keys: Pointer, owners: Pointer, room: Real,
) -> None:  # fmt: skip
    """A lane for each pair, so that a footprint which covers the picture holds nothing up."""
    pair, total = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK), tl.load(ends + slots - 1)
    key = tl.zeros_like(pair) + tl.cdiv(width, TILE_WIDTH) * tl.cdiv(height, TILE_HEIGHT)
    if tl.program_id(0) * _BLOCK < total:
        slot, start = _slots_of(pair, tl.program_id(0) * _BLOCK, ends, slots, digits)
        is_real = pair < tl.minimum(total, room)
        row = tl.load(rows + slot, is_real, 0)
        count, tile = _walk(footprints, row, is_real, width, height, pair - start)
        key = tl.where(count > 0, tile, key)
        tl.store(owners + pair, row, is_real)
    tl.store(keys + pair, key, pair < room)


def sort_into_tiles(footprints: Tensor, rows: Tensor, found: Tensor, size: tuple[int, int], room: int | None) -> Tiles:
    """Without `room` for the pairs, it waits for the GPU to say how many there are."""
    counts, slots, grid = torch.empty_like(rows), len(rows), Grid(*size)
    _count[(triton.cdiv(slots, _BLOCK),)](footprints, rows, found, slots, *grid, counts, **_SAME_SUMS)
    ends = counts.cumsum(0)
    room = room or max(int(ends[-1]), 1)
    narrowest = torch.int16 if grid.tiles < 2**15 else torch.int32  # each byte is a pass of the sort
    keys, owners = rows.new_empty(room, dtype=narrowest), rows.new_empty(room)
    search = ends, slots, triton.cdiv(slots.bit_length(), _DIGIT)
    _pair[(triton.cdiv(room, _BLOCK),)](footprints, rows, *search, *grid, keys, owners, room, **_SAME_SUMS)
    keys, order = keys.sort(stable=True)
    starts = torch.searchsorted(keys, torch.arange(grid.tiles + 1, dtype=narrowest, device=keys.device), out_int32=True)
    return Tiles(grid, starts, order, owners, keys, ends[-1:])


@kernel
def _check_room(found: Pointer, slots: Real, needed: Pointer, room: Real, stalled: Pointer, report: Pointer) -> None:
    in_view, pairs = tl.load(found), tl.load(needed)
    is_stalled = tl.where((in_view > slots) | (pairs > room), 1.0, tl.load(stalled))
    tl.debug_barrier()
    tl.store(stalled, is_stalled)
    tl.store(report, in_view)
    tl.store(report + 1, pairs)
    tl.store(report + 2, is_stalled)


def check_room(found: Tensor, tiles: Tiles, slots: int, stalled: Tensor, report: Tensor) -> None:
    """Set [1] `stalled` if the Gaussians in view or the pairs did not fit, and `report` both counts and it."""
    _check_room[(1,)](found, slots, tiles.needed, len(tiles.keys), stalled, report, num_warps=1)
