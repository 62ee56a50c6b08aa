"""Each frame's exposure and white balance: three gains in linear light, whose logarithms average zero."""

from collections.abc import Sequence

import numpy as np

from longtake.formats.cameras import Pinhole
from longtake.geometry.averaging import Readings, offsets
from longtake.geometry.groups import group_by_size
from longtake.parallel import parallel_map
from longtake.splats.color import linear_from_srgb
from longtake.splats.samples import Samples
from longtake.splats.views import View, stacked_pixels

_SIDE = 128  # pixels on the long side of the pictures that are compared
_USABLE = (0.06, 0.96)  # sRGB values that neither noise nor clipping spoils
_NOISE = 0.1  # stops
_PULL = 0.002  # toward no change, against a typical view's samples together: it stops drift along a walk


def solve_exposures(views: Sequence[View], samples: Samples, pinhole: Pinhole) -> np.ndarray:
    """[V, 3] stops, from how bright the same spot of the scene is in each view."""
    small = pinhole.scaled(_SIDE / max(pinhole.width, pinhole.height))
    x, y = (samples.place * (small.width, small.height)).astype(int).clip(0, (small.width - 1, small.height - 1)).T
    photos = stacked_pixels(views, small).cpu()
    colors = photos[samples.view, :, y, x] / 255
    is_usable = ((colors > _USABLE[0]) & (colors < _USABLE[1])).all(1).numpy()
    if not is_usable.any():
        return np.zeros((len(views), 3))
    positions = samples.in_world(np.array([view.world_from_camera for view in views]))[is_usable]
    view, spot = samples.view[is_usable], group_by_size(positions, samples.in_camera[is_usable, 2] / small.fx)
    stops = linear_from_srgb(colors[is_usable]).log2().numpy().astype(float)

    # A lens darkens toward its edge, where a forward walk carries everything. That is no change of exposure.
    radius = ((samples.in_camera[is_usable, :2] / samples.in_camera[is_usable, 2:]) ** 2).sum(1)
    radius -= (np.bincount(spot, radius) / np.bincount(spot))[spot]
    stops -= np.outer(radius, radius @ stops.mean(1) / (radius @ radius + 1e-9))

    noise, pull = np.full(len(view), _NOISE), _PULL * len(view) / len(views) / _NOISE**2
    channels, prior = [Readings(view, spot, each, noise) for each in stops.T], np.zeros(len(views))
    found = np.column_stack(parallel_map(lambda each: offsets([each], prior, pull), channels))
    return found - found.mean(0)
