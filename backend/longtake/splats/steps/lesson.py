"""What the trainer asks of a few steps, and what it gets back."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from longtake.formats.cameras import Pinhole
from longtake.splats.views import View

TERMS = ("l1", "dssim", "depth", "anchor")


@dataclass(frozen=True)
class Lesson:
    """S steps, each with another view. A pose matters only to its own step, so all are corrected afterwards."""

    views: list[View]
    camera_from_world: np.ndarray  # [S, 4, 4]
    horizons: np.ndarray  # [S, CELLS, CELLS] depths beyond which Gaussians may be left out
    backgrounds: np.ndarray  # [S, 3] in the blend space
    pinhole: Pinhole
    rates: np.ndarray  # for each column in use; all zero leaves the Gaussians alone
    depth_weight: float
    glimpse: Pinhole | None = None  # the size at which to keep each render


@dataclass(frozen=True)
class Outcome:
    terms: np.ndarray  # [S, TERMS] unweighted
    of_poses: np.ndarray  # [S, 3, 4] the gradients of camera_from_world
    furthest: np.ndarray  # [S, CELLS, CELLS] the depths that were seen
    glimpses: list[Tensor]  # [5, h, w] each: colour, depth and alpha as in a Render


class Steps(Protocol):
    longest: int  # the most steps that a lesson should have

    def take(self, lesson: Lesson) -> Outcome: ...


def glimpse(channels: Tensor, size: Pinhole) -> Tensor:
    """A quick reduction of [C, H, W], which reads 36 pixels for each that it writes."""
    return avg_pool2d(interpolate(channels[None], (3 * size.height, 3 * size.width), mode="bilinear"), 3)[0]
