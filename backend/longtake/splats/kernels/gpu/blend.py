"""Blending footprints front to back, a warp to a tile.

Both passes run front to back: the backward pass starts from the finished pixel and takes each footprint's share out of
it, which leaves what lies behind that footprint. The forward pass leaves a checkpoint every so many pairs, so that the
backward pass can cut long tiles into pieces of equal work.
"""

from dataclasses import dataclass

import triton
import triton.language as tl
from torch import Tensor

from longtake.splats.kernels.footprints import (
    ACROSS,
    BLUE,
    COLUMNS,
    DEPTH,
    DOWN,
    GRADIENT_COLUMNS,
    GREEN,
    LOG_LEAST_ALPHA,
    LOG_OPACITY,
    RED,
    SHEAR,
    X,
    Y,
)
from longtake.splats.kernels.gpu.compile import WARP, Pointer, kernel
from longtake.splats.kernels.gpu.quarters import TEAM_BITS, corner_of, pixels, placed, take_turn
from longtake.splats.kernels.gpu.tiles import TILE_HEIGHT, TILE_WIDTH, Tiles
from longtake.splats.kernels.gpu.warps import Row, add_sums, ballot, load_packed, load_row, provided
from longtake.splats.kernels.numbers import Real
from longtake.splats.raster.interface import LEAST_TRANSMITTANCE

CHANNELS = 5  # red, green, blue, depth, alpha; a checkpoint has transmittance in place of the last
_AREA = TILE_WIDTH * TILE_HEIGHT
_PIECE = 128  # pairs between checkpoints
_FORWARD_TURNS, _BACKWARD_TURNS = 4, 2  # between looks at whether any are left


@dataclass(frozen=True)
class Blended:
    channels: Tensor  # [CHANNELS, H, W]
    checkpoints: Tensor  # [pieces, CHANNELS, _AREA]
    stops: Tensor  # [tiles] the pair at which each ran out of light or of footprints


def _member(members: Row, pair: Real, start: Real, end: Real) -> Real:
    """A pair's row of the footprints; for one that is out of range, the row that draws nothing."""
    order, owners, nothing = members
    is_real = (pair >= start) & (pair < end)
    return tl.load(owners + tl.load(order + pair, is_real, 0), is_real, nothing)


def _footprint(footprints: Pointer, row: Real) -> Row:
    return load_packed(footprints + row * COLUMNS, None, COLUMNS)


def _is_lit(light: Real, wanted: Real) -> Real:
    """Whether any pixel of the `wanted` lanes is."""
    return ballot(wanted & (tl.max(light, 0) > LEAST_TRANSMITTANCE)) != 0


def _cover(f: Row, x: Real, y: Real, light: Real) -> Row:
    """A placed footprint's whitened offsets and weight at each pixel, whether it counts, and the light left."""
    u, v = f[X] + f[ACROSS] * x, (f[Y] + f[SHEAR] * x)[None] + f[DOWN] * y
    power = (f[LOG_OPACITY] - u * u)[None] - v * v
    weight, reaches = light * tl.exp2(power), power >= LOG_LEAST_ALPHA
    left = tl.where(reaches, light - weight, light)
    return u, v, weight, reaches & (left > LEAST_TRANSMITTANCE), left


@kernel
def _forward(
    footprints: Pointer, order: Pointer, owners: Pointer, nothing: Real, starts: Pointer, width: Real, height: Real,
    channels: Pointer, checkpoints: Pointer, stops: Pointer,
) -> None:  # fmt: skip
    """The lanes fetch their footprints well ahead: a long tile must never wait for memory."""
    tile, members = tl.program_id(0), (order, owners, nothing)
    corner = corner_of(tile, width)
    x, y, pixel, within, is_inside = pixels(corner, width, height)
    start, end, lane = tl.load(starts + tile), tl.load(starts + tile + 1), tl.arange(0, WARP)
    light, zero, pair = tl.where(is_inside, 1.0, 0.0), tl.zeros_like(y), start // WARP * WARP
    sums, clear = [zero, zero, zero, zero], zero + 1
    coming = _footprint(footprints, _member(members, pair + lane, start, end))
    later = _member(members, pair + WARP + lane, start, end)
    while (pair < end) & _is_lit(light, lane >= 0):
        if (pair % _PIECE == 0) & (pair > start):
            state = sums[0], sums[1], sums[2], sums[3], light
            checkpoint = (pair // _PIECE).to(tl.int64) * CHANNELS * _AREA
            for plane in tl.static_range(CHANNELS):
                tl.store(checkpoints + checkpoint + plane * _AREA + within, state[plane])
        held, turns = placed(coming, corner)
        pair += WARP
        coming, later = _footprint(footprints, later), _member(members, pair + WARP + lane, start, end)
        while _is_lit(light, turns != 0):
            for _ in tl.static_range(_FORWARD_TURNS):
                f, turns = take_turn(held, turns)
                weight, counts, light = _cover(f, x, y, light)[2:]
                sums = [tl.where(counts, sums[each] + weight * f[RED + each], sums[each]) for each in (0, 1, 2, 3)]
                clear = tl.where(counts, light, clear)
    tl.store(stops + tile, tl.minimum(pair, end))
    finished = sums[0], sums[1], sums[2], sums[3], 1 - clear
    for plane in tl.static_range(CHANNELS):
        tl.store(channels + plane * width * height + pixel, finished[plane], is_inside)


def _unblend(f: Row, x: Real, y: Real, g: Row, light: Real, rest: Real, has_depth: tl.constexpr) -> Row:
    """Take a footprint out of the pixels. Returns each lane's share of its gradient row, and the new state."""
    u, v, weight, counts, light = _cover(f, x, y, light)
    worth = g[4] + g[0] * f[RED] + g[1] * f[GREEN] + g[2] * f[BLUE]
    if has_depth:
        worth += g[3] * f[DEPTH]
    rest, weight = tl.where(counts, rest - weight * worth, rest), tl.where(counts, weight, 0.0)
    over_light = tl.rsqrt(light * light + 1e-20)  # cheaper than dividing, and finite
    q = weight * (worth - rest * over_light)  # more alpha also dims the rest
    total, total_v, unsigned = tl.sum(q, 0), tl.sum(q * v, 0), tl.sum(tl.abs(q), 0)
    shares: Row = total * u, total_v, total * u * u, total_v * u, tl.sum(q * v * v, 0), total
    shares += tl.sum(weight * g[0], 0), tl.sum(weight * g[1], 0), tl.sum(weight * g[2], 0), unsigned
    if has_depth:
        shares += (tl.sum(weight * g[3], 0),)
    return shares, light, rest


@kernel
def _backward(
    footprints: Pointer, order: Pointer, owners: Pointer, nothing: Real, starts: Pointer, width: Real, height: Real,
    channels: Pointer, checkpoints: Pointer, stops: Pointer, keys: Pointer, tiles: Real,
    of_channels: Pointer, of_footprints: Pointer,
) -> None:  # fmt: skip
    """A program for the first piece of each tile, then one for each checkpoint."""
    piece, members = tl.program_id(0) - tiles, (order, owners, nothing)
    resumes = piece >= 0
    tile = tl.where(resumes, tl.load(keys + piece * _PIECE, resumes, 0).to(tl.int32), tl.program_id(0))
    first = tl.load(starts + tile)
    start = tl.where(resumes, piece * _PIECE, first)
    end = tl.minimum(tl.load(stops + tile, tile < tiles, 0), (start // _PIECE + 1) * _PIECE)
    if (start < end) & (resumes == (start > first)):
        corner, lane = corner_of(tile, width), tl.arange(0, WARP)
        coming = _member(members, start + lane, start, end)
        x, y, pixel, within, is_inside = pixels(corner, width, height)
        g = load_row(of_channels + pixel, width * height, is_inside, CHANNELS)
        final = load_row(channels + pixel, width * height, is_inside, CHANNELS)
        is_resumed = provided(resumes, is_inside)
        done = load_row(checkpoints + piece.to(tl.int64) * CHANNELS * _AREA + within, _AREA, is_resumed, CHANNELS)
        light = tl.where(resumes, done[4], tl.where(is_inside, 1.0, 0.0))
        rest = g[4] * (final[4] - (1 - light))  # what the footprints not yet visited add to the loss
        for plane in tl.static_range(4):
            rest += g[plane] * (final[plane] - done[plane])
        needs_depth = ballot(tl.max(tl.abs(g[3]), 0) > 0) != 0  # in training, few tiles do
        for has_depth in tl.static_range(2):
            for pair in range(start, tl.where(needs_depth == has_depth, end, start), WARP):
                rows, coming = coming, _member(members, pair + WARP + lane, start, end)
                held, turns = placed(_footprint(footprints, rows), corner)
                while _is_lit(light, turns != 0):
                    for _ in tl.static_range(_BACKWARD_TURNS):
                        f, turns = take_turn(held + (rows,), turns)
                        shares, light, rest = _unblend(f, x, y, g, light, rest, has_depth)
                        add_sums(of_footprints + f[COLUMNS].to(tl.int64) * GRADIENT_COLUMNS, shares, TEAM_BITS)


def _lists(footprints: Tensor, tiles: Tiles) -> tuple:
    return footprints, tiles.order, tiles.owners, len(footprints) - 1, tiles.starts, *tiles.grid


def forward(footprints: Tensor, tiles: Tiles) -> Blended:
    grid, pieces = tiles.grid, triton.cdiv(len(tiles.keys), _PIECE)
    channels = footprints.new_empty(CHANNELS, grid.height, grid.width)
    outputs = channels, footprints.new_empty(pieces, CHANNELS, _AREA), tiles.starts.new_empty(grid.tiles)
    _forward[(grid.tiles,)](*_lists(footprints, tiles), *outputs, num_warps=1)
    return Blended(*outputs)


def backward(footprints: Tensor, tiles: Tiles, blended: Blended, of_channels: Tensor, of_footprints: Tensor) -> None:
    """Adds to `of_footprints` [N + 1, GRADIENT_COLUMNS]."""
    inputs = *_lists(footprints, tiles), *vars(blended).values(), tiles.keys, tiles.grid.tiles
    _backward[(tiles.grid.tiles + len(blended.checkpoints),)](*inputs, of_channels, of_footprints, num_warps=1)
