"""Drawing a set of Gaussians from a view, for training and for looking."""

from dataclasses import dataclass
from importlib import import_module

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.splats.gaussians import Gaussians
from longtake.splats.raster.culling import rows_in_view
from longtake.splats.raster.interface import Camera, Rasteriser, Render

_MODULES = {"numba": "cpu", "triton": "gpu", "gsplat": "by_gsplat"}


@dataclass(frozen=True)
class Studio:
    """What stays the same from one picture of a job to the next."""

    device: torch.device
    linear: bool  # whether splats are blended in linear light
    unit: float  # the scene's depth: every length in training is relative to it or to the seeds' spacing
    blur: float = Camera.blur
    gpu_rasteriser: str = "triton"

    @property
    def rasteriser(self) -> str:
        return self.gpu_rasteriser if self.device.type == "cuda" else "numba"

    def camera(self, pinhole: Pinhole, camera_from_world: Tensor) -> Camera:
        return Camera(pinhole, camera_from_world.float().to(self.device), 0.01 * self.unit, self.blur)

    def rasterise(self, gaussians: Gaussians, camera: Camera) -> Render:
        rasterise: Rasteriser = import_module(f"longtake.splats.raster.{_MODULES[self.rasteriser]}").rasterise
        return rasterise(gaussians, camera, self.linear)

    def draw(self, gaussians: Gaussians, pinhole: Pinhole, camera_from_world: Tensor) -> Render:
        """Rasterise only what is in view."""
        camera = self.camera(pinhole, camera_from_world)
        if self.rasteriser != "triton":  # which culls as it goes
            gaussians = Gaussians(gaussians.table.index_select(0, rows_in_view(gaussians, camera)))
        return self.rasterise(gaussians, camera)


def to_pixels(picture: Tensor) -> Tensor:
    """From 0 to 1, as uint8."""
    return (picture.detach().clamp(0, 1) * 255).round().byte()


def to_image(picture: Tensor) -> np.ndarray:
    """[3, H, W] from 0 to 1 as [H, W, 3] uint8."""
    return to_pixels(picture).permute(1, 2, 0).contiguous().cpu().numpy()
