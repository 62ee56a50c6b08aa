"""A tile's pixels among the lanes of a warp, and the footprints that each quarter of the tile has to blend.

Each lane owns four pixels of one column, so their sums stay its own, and a team of eight lanes owns a quarter. The warp
holds a footprint in each lane and hands them round. Most reach only part of the tile, so each team takes its own turns.
"""

import triton.language as tl

from longtake.splats.kernels.footprints import (
    ACROSS,
    DOWN,
    LOG_LEAST_ALPHA,
    LOG_OPACITY,
    SHEAR,
    X,
    Y,
    vertical_extent,
)
from longtake.splats.kernels.gpu.compile import WARP
from longtake.splats.kernels.gpu.tiles import TILE_HEIGHT, TILE_WIDTH
from longtake.splats.kernels.gpu.warps import Row, ballot
from longtake.splats.kernels.numbers import Real

TEAM_BITS = 3
_COLUMNS, _ROWS = TILE_WIDTH // 2, TILE_HEIGHT // 2  # of a quarter
_MARGIN = 1.001  # on a footprint's radius, so that rounding cannot make the two passes blend different pixels


def corner_of(tile: Real, width: Real) -> Row:
    across = tl.cdiv(width, TILE_WIDTH)
    return tile % across * TILE_WIDTH, tile // across * TILE_HEIGHT


def pixels(corner: Row, width: Real, height: Real) -> Row:
    """Columns [WARP] and rows [_ROWS, WARP] in the tile; indices in the picture and the tile; and which are inside."""
    lane = tl.arange(0, WARP)
    column, row = lane % TILE_WIDTH, (lane // TILE_WIDTH * _ROWS)[None] + tl.arange(0, _ROWS)[:, None]
    x, y = corner[0] + column[None], corner[1] + row
    is_inside = (x < width) & (y < height)
    return column.to(tl.float32), row.to(tl.float32), y * width + x, row * TILE_WIDTH + column[None], is_inside


def placed(f: Row, corner: Row) -> Row:
    """The lanes' footprints, with u and v at the tile's first pixel in place of X and Y; and each lane's turns.

    Turns are a bit for each lane whose footprint reaches this lane's quarter.
    """
    dx, dy, team = corner[0] + 0.5 - f[X], corner[1] + 0.5 - f[Y], tl.arange(0, WARP) >> TEAM_BITS
    radius, turns = _MARGIN * tl.sqrt(tl.maximum(f[LOG_OPACITY] - LOG_LEAST_ALPHA, 0.0)), tl.zeros_like(team)
    for side in tl.static_range(2):
        left, right = dx + side * _COLUMNS, dx + (side * _COLUMNS + _COLUMNS - 1)
        top, bottom = vertical_extent(f[ACROSS], f[SHEAR], f[DOWN], radius, left, right)
        is_across = (radius > 0) & (f[ACROSS] * left <= radius) & (f[ACROSS] * right >= -radius)
        for level in tl.static_range(2):
            reaches = is_across & (dy + level * _ROWS <= bottom) & (dy + (level * _ROWS + _ROWS - 1) >= top)
            turns = tl.where(team == 2 * level + side, ballot(reaches), turns)
    return (f[ACROSS] * dx, f[SHEAR] * dx + f[DOWN] * dy) + f[ACROSS:], turns


def take_turn(held: Row, turns: Real) -> Row:
    """Each team's next footprint, which draws nothing if it has had all; and the turns that are left."""
    lowest = turns & -turns
    holder = ((lowest.to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 127) & (WARP - 1)  # its exponent
    f: Row = ()
    for column in tl.static_range(len(held)):
        value = tl.gather(held[column], holder, 0)
        f += (tl.where(turns != 0, value, -1e9) if column == LOG_OPACITY else value,)
    return f, turns - lowest
