"""Blending footprints front to back, a tile to a thread and a block of 16 pixels at a time.

A pair is one footprint in one tile. Both passes run front to back: the backward pass starts from the finished
pixel and takes each footprint's share out of it, which leaves what lies behind that footprint.
"""

import numpy as np
from numba import prange

from longtake.splats.kernels import footprints as f
from longtake.splats.kernels.cpu.compile import serial, threaded
from longtake.splats.kernels.cpu.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_above,
    exp2,
    full,
    if_above,
    load,
    store,
    total,
)
from longtake.splats.kernels.cpu.project import BLOCK
from longtake.splats.kernels.footprints import pulls
from longtake.splats.raster.interface import LEAST_TRANSMITTANCE

_TILE = 8  # blocks on a side
_SIDE = _TILE * BLOCK
_CHANNELS = 5  # red, green, blue, depth, alpha

# A tile's state holds these planes for each block in turn. The channels are sums going forward and their
# gradients going backward, when REST is what the footprints not yet visited add to the loss.
_RED, _GREEN, _BLUE, _DEPTH, _ALPHA, _TRANSMITTANCE, _REST, _STRIDE = range(0, 8 * WIDTH, WIDTH)

_LANE_X = (np.arange(WIDTH) % BLOCK + 0.5).astype(np.float32)
_LANE_Y = (np.arange(WIDTH) // BLOCK + 0.5).astype(np.float32)


def _tiles_along(pixels: int) -> int:
    return (pixels + _SIDE - 1) // _SIDE


@serial
def sort_into_tiles(order: np.ndarray, boxes: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Tile t blends the footprints members[starts[t]:starts[t + 1]], in the given `order`."""
    across = _tiles_along(width)
    cursors = np.zeros(across * _tiles_along(height) + 1, np.int64)
    starts, members = cursors, np.empty(0, np.int32)
    for placing in range(2):  # count, then place
        for i in order:
            for row in range(boxes[i, 2] // _TILE, (boxes[i, 3] - 1) // _TILE + 1):
                for column in range(boxes[i, 0] // _TILE, (boxes[i, 1] - 1) // _TILE + 1):
                    tile = row * across + column
                    if placing:
                        members[cursors[tile]] = i
                    cursors[tile + 1 - placing] += 1
        if not placing:
            starts = cursors.cumsum()
            cursors, members = starts.copy(), np.empty(starts[-1], np.int32)
    return starts, members


def _tile_origin(tile: int, width: int) -> tuple[int, int]:
    """In blocks."""
    return tile % _tiles_along(width) * _TILE, tile // _tiles_along(width) * _TILE


def _within_tile(boxes: np.ndarray, i: int, left: int, top: int) -> tuple[int, int, int, int]:
    """The part of a box inside the tile, in blocks from the tile's corner."""
    columns = max(boxes[i, 0] - left, 0), min(boxes[i, 1] - left, _TILE)
    return columns[0], columns[1], max(boxes[i, 2] - top, 0), min(boxes[i, 3] - top, _TILE)


def _footprint(footprints: np.ndarray, i: int, left: int, top: int) -> tuple:
    """A row's columns as numbers, with its centre measured from the tile's corner."""
    centre = footprints[i, f.X] - left * BLOCK, footprints[i, f.Y] - top * BLOCK
    shape = footprints[i, f.ACROSS], footprints[i, f.SHEAR], footprints[i, f.DOWN], footprints[i, f.LOG_OPACITY]
    channels = footprints[i, f.RED], footprints[i, f.GREEN], footprints[i, f.BLUE], footprints[i, f.DEPTH]
    return centre + shape + channels


def _pixel(x: int, y: int) -> int:
    """Where a tile's pixel is in the first plane of its state."""
    return ((y >> 2) * _TILE + (x >> 2)) * _STRIDE + (y & 3) * BLOCK + (x & 3)


def _alpha(log_opacity: float, u: Lanes, v: Lanes) -> Lanes:
    power = log_opacity - u * u - v * v
    return if_above(power, f.LOG_LEAST_ALPHA, exp2(power))


def _blend(state: np.ndarray, footprints: np.ndarray, boxes: np.ndarray, i: int, left: int, top: int) -> bool:
    """Add a footprint to a tile, and say whether it met any light."""
    x, y, across, shear, down, log_opacity, red, green, blue, depth = _footprint(footprints, i, left, top)
    first_column, end_column, first_row, end_row = _within_tile(boxes, i, left, top)
    weights = full(0)
    for row in range(first_row, end_row):
        down_dy = down * (load(_LANE_Y, 0) + (row * BLOCK - y))
        dx = load(_LANE_X, 0) + ((first_column - 1) * BLOCK - x)
        for column in range(first_column, end_column):
            dx += BLOCK
            at = (row * _TILE + column) * _STRIDE
            before = load(state, at + _TRANSMITTANCE)
            if not any_above(before, 0):
                continue
            weight = before * _alpha(log_opacity, across * dx, shear * dx + down_dy)
            after = before - weight
            weight = if_above(after, LEAST_TRANSMITTANCE, weight)
            weights += weight
            store(state, at + _TRANSMITTANCE, if_above(after, LEAST_TRANSMITTANCE, after))
            store(state, at + _RED, load(state, at + _RED) + weight * red)
            store(state, at + _GREEN, load(state, at + _GREEN) + weight * green)
            store(state, at + _BLUE, load(state, at + _BLUE) + weight * blue)
            store(state, at + _DEPTH, load(state, at + _DEPTH) + weight * depth)
            store(state, at + _ALPHA, load(state, at + _ALPHA) + weight)
    return any_above(weights, 0)


def _new_state() -> np.ndarray:
    """Aligned to cache lines, which halves the cost of loading a block."""
    size = _TILE * _TILE * _STRIDE
    padded = np.empty(size + WIDTH, np.float32)
    start = -np.int64(padded.ctypes.data // 4) % WIDTH
    return padded[start : start + size]


def _open_tile(state: np.ndarray, left: int, top: int, width: int, height: int) -> tuple[int, int]:
    """Clear the state, with full light in the pixels that are inside the picture, and return their extent."""
    state.fill(0)
    columns, rows = min(width - left * BLOCK, _SIDE), min(height - top * BLOCK, _SIDE)
    for y in range(rows):
        for x in range(columns):
            state[_pixel(x, y) + _TRANSMITTANCE] = 1
    return columns, rows


@threaded
def forward(
    footprints: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    width: int,
    height: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The channels [5, H, W], and which pairs added to them."""
    channels, drawn = np.empty((_CHANNELS, height, width), np.float32), np.empty(len(members), np.bool_)
    for thread in prange(threads):
        state = _new_state()
        for tile in range(thread, len(starts) - 1, threads):  # neighbours cost alike, so threads take turns
            left, top = _tile_origin(tile, width)
            columns, rows = _open_tile(state, left, top, width, height)
            for pair in range(starts[tile], starts[tile + 1]):
                drawn[pair] = _blend(state, footprints, boxes, members[pair], left, top)
            for channel in range(_CHANNELS):
                for y in range(rows):
                    for x in range(columns):
                        channels[channel, top * BLOCK + y, left * BLOCK + x] = state[_pixel(x, y) + channel * WIDTH]
    return channels, drawn


def _unblend(
    state: np.ndarray,
    footprints: np.ndarray,
    boxes: np.ndarray,
    i: int,
    left: int,
    top: int,
    out: np.ndarray,
    pair: int,
) -> None:
    """Take a footprint out of a tile, and write its gradient there to `out[pair]`."""
    x, y, across, shear, down, log_opacity, red, green, blue, depth = _footprint(footprints, i, left, top)
    first_column, end_column, first_row, end_row = _within_tile(boxes, i, left, top)
    total_u = total_v = total_uu = total_uv = total_vv = total_q = unsigned = full(0)
    of_red = of_green = of_blue = of_depth = full(0)
    for row in range(first_row, end_row):
        down_dy = down * (load(_LANE_Y, 0) + (row * BLOCK - y))
        dx = load(_LANE_X, 0) + ((first_column - 1) * BLOCK - x)
        for column in range(first_column, end_column):
            dx += BLOCK
            at = (row * _TILE + column) * _STRIDE
            before = load(state, at + _TRANSMITTANCE)
            if not any_above(before, 0):
                continue
            u, v = across * dx, shear * dx + down_dy
            alpha = _alpha(log_opacity, u, v)
            after = before - before * alpha
            weight = if_above(after, LEAST_TRANSMITTANCE, before * alpha)
            store(state, at + _TRANSMITTANCE, if_above(after, LEAST_TRANSMITTANCE, after))

            g_red, g_green, g_blue = load(state, at + _RED), load(state, at + _GREEN), load(state, at + _BLUE)
            g_depth = load(state, at + _DEPTH)
            of_red += weight * g_red
            of_green += weight * g_green
            of_blue += weight * g_blue
            of_depth += weight * g_depth
            share = weight * (
                g_red * red + g_green * green + g_blue * blue + g_depth * depth + load(state, at + _ALPHA)
            )
            rest = load(state, at + _REST) - share
            store(state, at + _REST, rest)

            # More alpha adds to this footprint's share and dims the rest.
            q = if_above(weight, 0, share - rest * alpha / (1 - alpha))
            q_u, q_v = q * u, q * v
            total_q += q
            total_u += q_u
            total_v += q_v
            total_uu += q_u * u
            total_uv += q_u * v
            total_vv += q_v * v
            unsigned += absolute(q)
    out[pair, f.Q_U], out[pair, f.Q_V] = total(total_u), total(total_v)
    out[pair, f.Q_UU], out[pair, f.Q_UV], out[pair, f.Q_VV] = total(total_uu), total(total_uv), total(total_vv)
    out[pair, f.RED], out[pair, f.GREEN], out[pair, f.BLUE] = total(of_red), total(of_green), total(of_blue)
    out[pair, f.Q], out[pair, f.Q_UNSIGNED], out[pair, f.OF_DEPTH] = total(total_q), total(unsigned), total(of_depth)


@threaded
def backward(
    footprints: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    drawn: np.ndarray,
    channels: np.ndarray,
    gradient: np.ndarray,
    threads: int,
) -> np.ndarray:
    """From the channels' `gradient` to each drawn pair's [pairs, SUMS]."""
    _, height, width = channels.shape
    of_pairs = np.empty((len(members), f.SUMS), np.float32)
    for thread in prange(threads):
        state = _new_state()
        for tile in range(thread, len(starts) - 1, threads):
            left, top = _tile_origin(tile, width)
            columns, rows = _open_tile(state, left, top, width, height)
            for channel in range(_CHANNELS):
                for y in range(rows):
                    for x in range(columns):
                        pixel = channel, top * BLOCK + y, left * BLOCK + x
                        state[_pixel(x, y) + channel * WIDTH] = gradient[pixel]
                        state[_pixel(x, y) + _REST] += gradient[pixel] * channels[pixel]
            for pair in range(starts[tile], starts[tile + 1]):
                if drawn[pair]:
                    _unblend(state, footprints, boxes, members[pair], left, top, of_pairs, pair)
    return of_pairs


@serial
def sum_pairs(
    of_pairs: np.ndarray, members: np.ndarray, drawn: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each footprint's gradient, summed in a fixed order whatever the threads; and the rows that have one."""
    sums, is_drawn = np.zeros((count, f.GRADIENT_COLUMNS), np.float32), np.zeros(count, np.bool_)
    for pair in range(len(members)):
        if drawn[pair]:
            is_drawn[members[pair]] = True
            for column in range(f.SUMS):
                sums[members[pair], column] += of_pairs[pair, column]
    return sums, np.flatnonzero(is_drawn)


@serial
def write_pulls(footprints: np.ndarray, of_footprints: np.ndarray, rows: np.ndarray, pull: np.ndarray) -> None:
    for row in rows:
        shape = footprints[row, f.ACROSS], footprints[row, f.SHEAR], footprints[row, f.DOWN]
        pull[row, 0], pull[row, 1] = pulls(of_footprints[row, f.Q_UNSIGNED], shape[0], shape[1], shape[2])
