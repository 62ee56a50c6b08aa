"""Leaving out what stands behind the walls. On a long walk, that is most of what lies in a view's direction.

A view's horizon is a coarse grid of depths, taken from its last step. Small Gaussians beyond it are not drawn. Where
that was a mistake, the picture turns clear and the horizon opens again.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
from scipy.ndimage import maximum_filter
from torch import Tensor
from torch.nn.functional import interpolate

from longtake.splats.kernels.horizon import CELLS

_SAMPLES = 16  # pixels along each side of a cell
_OPAQUE = 0.9  # alpha
_MARGIN = 1.4  # on depth


@dataclass(frozen=True)
class Horizons:
    """As one part of training leaves them for the next."""

    views: np.ndarray  # [V] among the shot's keyframes
    depths: np.ndarray  # [V, CELLS, CELLS]


def open_horizons(views: int) -> np.ndarray:
    return np.full((views, CELLS, CELLS), inf, np.float32)


def furthest_in(channels: Tensor) -> Tensor:
    """[CELLS, CELLS] the greatest depth in each cell of a [5, H, W] render; infinite if any of it is clear."""
    depth, alpha = interpolate(channels[None, 3:], CELLS * _SAMPLES)[0]
    return depth.masked_fill_(alpha < _OPAQUE, inf).view(CELLS, _SAMPLES, CELLS, _SAMPLES).amax((1, 3))


def horizons_from(furthest: np.ndarray) -> np.ndarray:
    """[V, CELLS, CELLS]. A small Gaussian can reach into the cells round its own."""
    return _MARGIN * maximum_filter(np.where(np.isnan(furthest), inf, furthest), 3, axes=(1, 2))
