"""What every rasteriser takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.splats.color import gain_in_blend_space, srgb_from_linear
from longtake.splats.gaussians import Gaussians

# The cut-offs of blending. They are gsplat's, which cannot be changed from outside.
LEAST_ALPHA, MOST_ALPHA = 1 / 255, 0.999
LEAST_TRANSMITTANCE = 1e-4
FRUSTUM_MARGIN = 0.15  # in picture sizes; beyond it, perspective stretches a Gaussian no further


@dataclass(frozen=True)
class Camera:
    pinhole: Pinhole
    camera_from_world: Tensor  # [4, 4]; it gets a gradient if it asks for one
    near: float = 0.05
    blur: float = 0.1  # the pixel filter's variance in square pixels: Cycles' filter at a width of 1

    def position(self) -> Tensor:
        return -self.camera_from_world[:3, 3] @ self.camera_from_world[:3, :3]

    def slope_limits(self) -> tuple[float, float, float, float]:
        """The least and greatest x / z, then y / z, at which the projection is linearised."""
        p, low, high = self.pinhole, -FRUSTUM_MARGIN, 1 + FRUSTUM_MARGIN
        x = [(share * p.width - p.cx) / p.fx for share in (low, high)]
        y = [(share * p.height - p.cy) / p.fy for share in (low, high)]
        return x[0], x[1], y[0], y[1]


@dataclass(frozen=True)
class Render:
    """Sums over the Gaussians along each pixel's ray, each weighted by its alpha and transmittance."""

    color: Tensor  # [3, H, W] in the blend space, over black
    depth: Tensor  # [H, W]; divided by alpha, it is the expected depth
    alpha: Tensor  # [H, W]
    linear: bool  # whether the blend space is linear light
    # After the backward pass: [N, 2] how hard the pixels pull each Gaussian along x and y: the unsigned gradients of
    # its log alpha, times that log's mean slope. It is zero exactly for those that added to no pixel.
    pull: Callable[[], Tensor]

    @classmethod
    def of(cls, channels: Tensor, linear: bool, pull: Callable[[], Tensor]) -> "Render":
        color, depth, alpha = channels.split([3, 1, 1])
        return cls(color, depth.squeeze(0), alpha.squeeze(0), linear, pull)

    def channels(self) -> Tensor:
        """[5, H, W]"""
        return torch.cat([self.color, self.depth[None], self.alpha[None]])

    def srgb(self, background: np.ndarray | None = None, gain: np.ndarray | None = None) -> Tensor:
        """[3, H, W] over a `background` [3] in the blend space, or over black; brighter by a linear `gain` [3]."""
        color = self.color
        if background is not None:
            color = color.addcmul(color.new_tensor(background)[:, None, None], 1 - self.alpha)
        if gain is not None:
            color = color * color.new_tensor(gain_in_blend_space(gain, self.linear))[:, None, None]
        return srgb_from_linear(color) if self.linear else color


class Rasteriser(Protocol):
    def __call__(self, gaussians: Gaussians, camera: Camera, linear: bool) -> Render: ...
