"""Blending footprints front to back. Each lane owns some pixels of one column of a tile, so their sums stay its own.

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
from longtake.splats.kernels.gpu.tiles import TILE_HEIGHT, TILE_WIDTH, Tiles, tile_count
from longtake.splats.kernels.gpu.warps import Row, add_sums, load_packed, load_row, provided
from longtake.splats.kernels.numbers import Real
from longtake.splats.raster.interface import LEAST_TRANSMITTANCE, MOST_ALPHA

CHANNELS = 5  # red, green, blue, depth, alpha; a checkpoint has transmittance in place of the last
_AREA = TILE_WIDTH * TILE_HEIGHT
_ROWS = _AREA // WARP  # pixels of each lane
_PIECE = 128  # pairs between checkpoints
_BATCH = 4  # pairs in one turn of a loop


@dataclass(frozen=True)
class Blended:
    channels: Tensor  # [CHANNELS, H, W]
    checkpoints: Tensor  # [pieces, CHANNELS, _AREA]
    stops: Tensor  # [tiles] the pair at which each ran out of light or of footprints


def _pixels(tile: Real, width: Real, height: Real) -> Row:
    """Centres x [WARP] and y [_ROWS, WARP]; then indices in the picture and in the tile, and which are inside."""
    lane, across = tl.arange(0, WARP), tl.cdiv(width, TILE_WIDTH)
    column, row = lane % TILE_WIDTH, (lane // TILE_WIDTH * _ROWS)[None] + tl.arange(0, _ROWS)[:, None]
    x, y = tile % across * TILE_WIDTH + column, tile // across * TILE_HEIGHT + row
    return x + 0.5, y + 0.5, y * width + x[None], row * TILE_WIDTH + column[None], (x[None] < width) & (y < height)


def _member(members: Pointer, pair: Real, start: Real, end: Real, nothing: Real) -> Real:
    """A pair's row of the footprints; for one that is out of range, the row that draws nothing."""
    return tl.load(members + pair, (pair >= start) & (pair < end), nothing)


def _footprint(footprints: Pointer, row: Real) -> Row:
    return load_packed(footprints + row * COLUMNS, None, COLUMNS)


def _cover(f: Row, x: Real, y: Real, light: Real) -> Row:
    """A footprint's whitened offsets, unclamped alpha and weight at each pixel, and the light that it leaves."""
    dx = x - f[X]
    u, v = f[ACROSS] * dx, f[DOWN] * (y - f[Y]) + (f[SHEAR] * dx)[None]
    power = (f[LOG_OPACITY] - u * u)[None] - v * v
    alpha = tl.where(power >= LOG_LEAST_ALPHA, tl.exp2(power), 0.0)
    weight = light * tl.minimum(alpha, MOST_ALPHA)
    left = light - weight
    return u, v, alpha, tl.where(left > LEAST_TRANSMITTANCE, weight, 0.0), tl.maximum(left, LEAST_TRANSMITTANCE)


@kernel
def _forward(
    footprints: Pointer, nothing: Real, starts: Pointer, members: Pointer, width: Real, height: Real,
    channels: Pointer, checkpoints: Pointer, stops: Pointer,
) -> None:  # fmt: skip
    """The lanes fetch a footprint each, well ahead, and hand them round: a long tile must never wait for memory."""
    tile = tl.program_id(0)
    x, y, pixel, within, is_inside = _pixels(tile, width, height)
    start, end, lane = tl.load(starts + tile), tl.load(starts + tile + 1), tl.arange(0, WARP)
    light, zero = tl.where(is_inside, 1.0, 0.0), tl.zeros_like(y)
    red, green, blue, depth, alpha = zero, zero, zero, zero, zero
    pair, first = start // _BATCH * _BATCH, start // WARP * WARP + lane
    held = _footprint(footprints, _member(members, first, start, end, nothing))
    coming = _footprint(footprints, _member(members, first + WARP, start, end, nothing))
    later = _member(members, first + 2 * WARP, start, end, nothing)
    while pair < end:
        for index in tl.static_range(_BATCH):
            f = [tl.gather(each, tl.zeros_like(lane) + (pair % WARP + index), 0) for each in held]
            _, _, _, weight, light = _cover(f, x, y, light)
            red, green, blue = red + weight * f[RED], green + weight * f[GREEN], blue + weight * f[BLUE]
            depth, alpha = depth + weight * f[DEPTH], alpha + weight
        pair += _BATCH
        is_lit = (tl.max(light, 0) > LEAST_TRANSMITTANCE).to(tl.int32)
        end = tl.where(tl.max(is_lit) > 0, end, tl.minimum(pair, end))
        if (pair % WARP == 0) & (pair < end):
            held, coming = coming, _footprint(footprints, later)
            later = _member(members, pair + 2 * WARP + lane, start, end, nothing)
            if pair % _PIECE == 0:
                state, checkpoint = (red, green, blue, depth, light), (pair // _PIECE).to(tl.int64) * CHANNELS * _AREA
                for plane in tl.static_range(CHANNELS):
                    tl.store(checkpoints + checkpoint + plane * _AREA + within, state[plane])
    tl.store(stops + tile, end)
    sums = red, green, blue, depth, alpha
    for plane in tl.static_range(CHANNELS):
        tl.store(channels + plane * width * height + pixel, sums[plane], is_inside)


def _unblend(f: Row, x: Real, y: Real, g: Row, light: Real, rest: Real) -> Row:
    """Take a footprint out of the pixels. Returns each lane's share of its gradient row, and the new state."""
    u, v, alpha, weight, light = _cover(f, x, y, light)
    worth = g[4] + g[0] * f[RED] + g[1] * f[GREEN] + g[2] * f[BLUE] + g[3] * f[DEPTH]
    rest -= weight * worth
    root = tl.rsqrt(light)  # its square is a cheaper reciprocal than dividing
    q = tl.where(alpha < MOST_ALPHA, weight * (worth - rest * root * root), 0.0)  # more alpha also dims the rest
    q_v = q * v
    total, total_v = tl.sum(q, 0), tl.sum(q_v, 0)
    moments = total * u, total_v, total * u * u, total_v * u, tl.sum(q_v * v, 0), total
    channels = tl.sum(weight * g[0], 0), tl.sum(weight * g[1], 0), tl.sum(weight * g[2], 0), tl.sum(weight * g[3], 0)
    pull = tl.sum(tl.abs(q * (f[ACROSS] * u)[None] + q_v * f[SHEAR]), 0), f[DOWN] * tl.sum(tl.abs(q_v), 0)
    return moments + channels + pull, light, rest


@kernel
def _backward(
    footprints: Pointer, nothing: Real, starts: Pointer, members: Pointer, keys: Pointer, width: Real, height: Real,
    channels: Pointer, checkpoints: Pointer, stops: Pointer, of_channels: Pointer, of_footprints: Pointer, tiles: Real,
) -> None:  # fmt: skip
    """A program for the first piece of each tile, then one for each checkpoint."""
    piece = tl.program_id(0) - tiles
    resumes = piece >= 0
    tile = tl.where(resumes, tl.load(keys + piece * _PIECE, resumes, 0).to(tl.int32), tl.program_id(0))
    first = tl.load(starts + tile)
    start = tl.where(resumes, piece * _PIECE, first)
    end = tl.minimum(tl.load(stops + tile, tile < tiles, 0), (start // _PIECE + 1) * _PIECE)
    if (start < end) & (resumes == (start > first)):
        x, y, pixel, within, is_inside = _pixels(tile, width, height)
        g = load_row(of_channels + pixel, width * height, is_inside, CHANNELS)
        final = load_row(channels + pixel, width * height, is_inside, CHANNELS)
        is_resumed = provided(resumes, is_inside)
        done = load_row(checkpoints + piece.to(tl.int64) * CHANNELS * _AREA + within, _AREA, is_resumed, CHANNELS)
        light = tl.where(resumes, done[4], tl.where(is_inside, 1.0, 0.0))
        rest = g[4] * (final[4] - (1 - light))  # what the footprints not yet visited add to the loss
        for plane in tl.static_range(4):
            rest += g[plane] * (final[plane] - done[plane])
        for pair in range(start, end, _BATCH):
            rows: Row = ()
            for index in tl.static_range(_BATCH):
                rows += (_member(members, pair + index, start, end, nothing),)
            batch = [_footprint(footprints, row) for row in rows]
            for index in tl.static_range(_BATCH):
                shares, light, rest = _unblend(batch[index], x, y, g, light, rest)
                add_sums(of_footprints + rows[index] * GRADIENT_COLUMNS, shares)


def forward(footprints: Tensor, tiles: Tiles, width: int, height: int) -> Blended:
    count, pieces = tile_count(width, height), triton.cdiv(len(tiles.members), _PIECE)
    channels, checkpoints = footprints.new_empty(CHANNELS, height, width), footprints.new_empty(pieces, CHANNELS, _AREA)
    outputs = channels, checkpoints, tiles.starts.new_empty(count)
    inputs = footprints, len(footprints) - 1, tiles.starts, tiles.members, width, height
    _forward[(count,)](*inputs, *outputs, num_warps=1)
    return Blended(*outputs)


def backward(footprints: Tensor, tiles: Tiles, blended: Blended, of_channels: Tensor) -> Tensor:
    """[N + 1, GRADIENT_COLUMNS]"""
    _, height, width = blended.channels.shape
    count, of_footprints = tile_count(width, height), footprints.new_zeros(len(footprints), GRADIENT_COLUMNS)
    inputs = footprints, len(footprints) - 1, tiles.starts, tiles.members, tiles.keys, width, height
    gradients = of_channels, of_footprints
    _backward[(count + len(blended.checkpoints),)](*inputs, *vars(blended).values(), *gradients, count, num_warps=1)
    return of_footprints
