"""Drawing a set of Gaussians from a view, for training and for looking."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.splats.gaussians import Gaussians
from longtake.splats.raster.culling import rows_in_view
from longtake.splats.raster.interface import Camera, Render, rasteriser_for

Draw = Callable[[Pinhole, Tensor], Render]  # some scene through a lens, given camera_from_world


@dataclass(frozen=True)
class Studio:
    """What stays the same from one picture of a job to the next."""

    device: torch.device
    linear: bool  # whether splats are blended in linear light
    unit: float  # the scene's depth: every length in training is relative to it or to the seeds' spacing
    blur: float = Camera.blur

    def camera(self, pinhole: Pinhole, camera_from_world: Tensor) -> Camera:
        return Camera(pinhole, camera_from_world.float().to(self.device), 0.01 * self.unit, self.blur)

    def rasterise(self, gaussians: Gaussians, camera: Camera) -> Render:
        return rasteriser_for(self.device)(gaussians, camera, self.linear)

    def draw(self, gaussians: Gaussians, pinhole: Pinhole, camera_from_world: Tensor) -> Render:
        """Rasterise only what is in view."""
        camera = self.camera(pinhole, camera_from_world)
        return self.rasterise(Gaussians(gaussians.table.index_select(0, rows_in_view(gaussians, camera))), camera)


def to_image(picture: Tensor) -> np.ndarray:
    """[3, H, W] from 0 to 1 as [H, W, 3] uint8."""
    return (picture.detach().clamp(0, 1) * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()
