"""The `support` attribute: how much surface there is around a splat. It is 1 or more on a wall, and near 0 in the air.

Splats are sorted into cubes, and their areas summed. A cube's size suits the splat that asks, since far splats are
large and far apart; and several grids are asked, so that none is judged by a corner that it happens to stand in.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import bpy
import numpy as np

from ..nodes.splat import BASE, SUPPORT
from . import attributes

_CUBE = 8.0  # times the splat's size, or the median's
_LEVELS = 8  # each with cubes of twice the size
_SLOTS = 2**22
_HASH = np.array([73_856_093, 19_349_663, 83_492_791], np.int32)[:, None]
_RUN = 2**15  # splats at a time: few enough for the processor's cache
_THREADS = 4  # each holds a table of all the slots


def measure(blocks: Sequence[bpy.types.Object]) -> None:
    for data in (obj.data for obj in blocks if attributes.count(obj.data)):
        means, scales, base = (attributes.read(data, name) for name in ("position", "scale", BASE))
        attributes.write(data, SUPPORT, "FLOAT", support(means, scales, base[:, 3]))
        data.update_tag()


def support(means: np.ndarray, scales: np.ndarray, opacities: np.ndarray) -> np.ndarray:
    """[N]"""
    x, y, z = scales.T
    sizes = np.sqrt(x * y * z / np.minimum(np.minimum(x, y), z).clip(min=1e-12))
    areas, unit = 2 * np.pi * sizes.astype(float) ** 2 * opacities, np.median(sizes[::16])
    levels = np.log2(sizes / unit + 1e-6).round().clip(0, _LEVELS - 1)
    halves = np.floor(np.ascontiguousarray(means.T) / (_CUBE * unit / 2)).astype(np.int32)  # [3, N] in half cubes

    def ask(level: int) -> tuple[np.ndarray, np.ndarray]:
        asking, most = np.flatnonzero((levels == level) | (levels == level - 1)), np.zeros(1)
        for shift in (0, 2**level) if len(asking) else ():
            slots = _slots(halves, shift, level)
            most = np.maximum(most, np.bincount(slots, areas)[slots[asking]] - areas[asking])
        return asking, most / (_CUBE * unit * 2**level) ** 2

    found = np.zeros(len(means), np.float32)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS)) as pool:
        for asking, each in pool.map(ask, range(_LEVELS)):
            found[asking] = np.maximum(found[asking], each)
    return found


def _slots(halves: np.ndarray, shift: int, level: int) -> np.ndarray:
    """[N] a number for each one's cube, in a grid that is shifted by so many of the smallest half cubes."""
    slots = np.empty(halves.shape[1], np.intp)
    for start in range(0, len(slots), _RUN):
        x, y, z = (halves[:, start : start + _RUN] + shift >> level + 1) * _HASH
        slots[start : start + _RUN] = x + y + z & _SLOTS - 1
    return slots
