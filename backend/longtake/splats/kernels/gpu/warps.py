"""Rows of numbers in the lanes of one warp. A row is a tuple, which stays in registers."""

from typing import Any

import triton.language as tl

from longtake.splats.kernels.gpu.compile import WARP, Pointer
from longtake.splats.kernels.numbers import Real

Row = Any
STACK = 16  # the most numbers in a stacked row


def provided(condition: Real, mask: Real) -> Real:
    """`mask & condition` for a condition that all lanes share; the interpreter gets the plain form's type wrong."""
    return tl.where(condition, mask, False)


def load_row(first: Pointer, stride: Real, mask: Real, count: tl.constexpr) -> Row:
    """`count` numbers `stride` apart; zeros where masked."""
    row: Row = ()
    for index in tl.static_range(count):
        row += (tl.load(first + index * stride, mask, 0.0),)
    return row


def load_packed(first: Pointer, mask: Real, count: tl.constexpr) -> Row:
    """An even `count` of adjacent floats, two at a time: such loads are bound by their number, not their size."""
    row: Row = ()
    for index in tl.static_range(count // 2):
        both = tl.load(first.to(tl.pointer_type(tl.int64)) + index, mask, None if mask is None else 0)
        row += (both.to(tl.int32).to(tl.float32, bitcast=True), (both >> 32).to(tl.int32).to(tl.float32, bitcast=True))
    return row


def store_packed(first: Pointer, row: Row, mask: Real) -> None:
    for index in tl.static_range(len(row) // 2):
        low = row[2 * index].to(tl.uint32, bitcast=True).to(tl.uint64)
        high = row[2 * index + 1].to(tl.uint32, bitcast=True).to(tl.uint64)
        tl.store(first.to(tl.pointer_type(tl.uint64)) + index, low | (high << 32), mask)


def stacked(row: Row) -> Real:
    """[STACK, WARP], padded with zeros. It is free at run time, and one load of it compiles far faster than many."""
    index, tile = tl.arange(0, STACK)[:, None], tl.zeros([STACK, WARP], tl.float32)
    for each in tl.static_range(len(row)):
        tile = tl.where(index == each, row[each][None], tile)
    return tile


def unstacked(tile: Real, count: tl.constexpr) -> Row:
    index, bits = tl.arange(0, STACK)[:, None], tile.to(tl.int32, bitcast=True)  # adding whole zeros is optimised away
    row: Row = ()
    for each in tl.static_range(count):
        row += (tl.sum(tl.where(index == each, bits, 0), 0).to(tl.float32, bitcast=True),)
    return row


def ballot(condition: Real) -> Real:
    """A bit for each lane in which it holds."""
    return tl.sum(tl.where(condition, 1 << tl.arange(0, WARP), 0))


def add_sums(first: Pointer, row: Row, rounds: tl.constexpr = 5) -> None:
    """Add each number of the row to memory, summed over each team of 2 ** `rounds` lanes.

    Each round, a lane keeps half of its numbers and trades the rest, so twelve sums cost a warp 13 shuffles, not 60.
    """
    lane, sums = tl.arange(0, WARP), row
    for bit in tl.static_range(rounds):
        is_upper, partner = (lane >> bit) & 1 == 1, lane ^ (1 << bit)
        halved: Row = ()
        for index in tl.static_range(0, len(sums), 2):
            if index + 1 < len(sums):
                kept = tl.where(is_upper, sums[index + 1], sums[index])
                given = tl.where(is_upper, sums[index], sums[index + 1])
            else:
                kept, given = sums[index], sums[index]
            halved += (kept + tl.gather(given, partner, 0),)
        sums = halved
    for index in tl.static_range(len(sums)):
        column = (index << rounds) + lane % (1 << rounds)
        tl.atomic_add(first + column, sums[index], (column < len(row)) & (sums[index] != 0), sem="relaxed")
