"""The `support` attribute: how much surface there is around a splat. It is 1 or more on a wall, and near 0 in the air.

Splats are sorted into cubes, and their areas summed. A cube's size suits the splat that asks, since far splats are
large and far apart; and several grids are asked, so that none is judged by a corner that it happens to stand in.
"""

from collections.abc import Sequence

import bpy
import numpy as np

from ..nodes.splat import BASE, SUPPORT
from . import attributes

_CUBE = 8.0  # times the splat's size, or the median's
_LEVELS = 8  # each with cubes of twice the size
_SHIFTS = (0.0, 0.5)
_SLOTS = 2**22
_HASH = np.array([73_856_093, 19_349_663, 83_492_791], np.int32)


def measure(blocks: Sequence[bpy.types.Object]) -> None:
    for data in (obj.data for obj in blocks if attributes.count(obj.data)):
        means, scales, base = (attributes.read(data, name) for name in ("position", "scale", BASE))
        attributes.write(data, SUPPORT, "FLOAT", support(means, scales, base[:, 3]))
        data.update_tag()


def support(means: np.ndarray, scales: np.ndarray, opacities: np.ndarray) -> np.ndarray:
    """[N]"""
    x, y, z = scales.T
    sizes = np.sqrt(x * y * z / np.minimum(np.minimum(x, y), z).clip(min=1e-12))
    areas, unit = 2 * np.pi * sizes**2 * opacities, np.median(sizes[::16])
    levels = np.log2(sizes / unit + 1e-6).round().clip(0, _LEVELS - 1)
    found = np.zeros(len(means), np.float32)
    for level in range(_LEVELS):
        side, asking = _CUBE * unit * 2**level, np.flatnonzero((levels == level) | (levels == level - 1))
        for shift in _SHIFTS if len(asking) else ():
            slots = np.floor(means / side + np.float32(shift)).astype(np.int32) @ _HASH & _SLOTS - 1
            others = np.bincount(slots, areas, _SLOTS)[slots[asking]] - areas[asking]
            found[asking] = np.maximum(found[asking], others / side**2)
    return found
