"""Thinning a shot's splats in the viewport, if there are too many to draw quickly."""

from collections.abc import Sequence

import bpy
import numpy as np

from ..nodes import display
from ..nodes.splat import IS_NATIVE
from ..nodes.stack import Layer, layers
from . import attributes

MOST_SPLATS = 2_000_000 if IS_NATIVE else 300_000
_SAMPLES = 20_000


def lighten(blocks: Sequence[bpy.types.Object]) -> None:
    for layer in layers(blocks, "light_viewport"):
        layer.remove()
    counts = [attributes.count(obj.data) for obj in blocks]
    if sum(counts) <= MOST_SPLATS:
        return
    step = sum(counts) // _SAMPLES + 1
    sizes = np.linalg.norm(np.vstack([attributes.read(obj.data, "scale")[::step].copy() for obj in blocks]), axis=1)
    limits = np.geomspace(np.quantile(sizes, 0.01), sizes.max(), 200)
    kept = sum(counts) * np.minimum((sizes / limits[:, None]) ** 2, 1).mean(1)
    Layer.new(display.light_viewport(), Size=float(np.interp(-MOST_SPLATS, -kept, limits))).put_on(blocks)
