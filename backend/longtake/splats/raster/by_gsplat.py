"""gsplat as a rasteriser: the oracle and baseline on a GPU. It needs the CUDA toolkit and a C++ compiler."""

from functools import lru_cache
from math import isqrt

import gsplat
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.splats.gaussians import Gaussians
from longtake.splats.raster.interface import Camera, Render
from longtake.splats.raster.reference import blend_color


def rasterise(gaussians: Gaussians, camera: Camera, linear: bool) -> Render:
    degree = isqrt(gaussians.harmonics.shape[1]) - 1
    sums = gsplat.spherical_harmonics(degree, gaussians.means - camera.position(), gaussians.harmonics)
    channels, alpha, meta = gsplat.rasterization(
        gaussians.means,
        gaussians.quaternions,
        gaussians.log_scales.exp(),
        gaussians.opacity_logits.sigmoid(),
        blend_color(sums, linear),
        camera.camera_from_world[None],
        calibration(camera.pinhole, gaussians.table.device),
        camera.pinhole.width,
        camera.pinhole.height,
        near_plane=camera.near,
        eps2d=camera.blur,
        rasterize_mode="antialiased",
        render_mode="RGB+D",
        packed=False,  # packed pose gradients are three times slower
        absgrad=True,
    )  # [1, H, W, 4], [1, H, W, 1]
    color, depth = channels.squeeze(0).permute(2, 0, 1).contiguous().split([3, 1])
    return Render(color, depth.squeeze(0), alpha.squeeze((0, 3)), linear, lambda: meta["means2d"].absgrad[0])


@lru_cache
def calibration(pinhole: Pinhole, device: torch.device) -> Tensor:
    return torch.tensor([[[pinhole.fx, 0, pinhole.cx], [0, pinhole.fy, pinhole.cy], [0, 0, 1]]], device=device)
