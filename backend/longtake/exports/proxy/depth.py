"""The surface that the splats show to a camera."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize, pad

from longtake.formats.cameras import Pinhole
from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.formats.poses import transform
from longtake.splats.gaussians import HARMONICS, Gaussians
from longtake.splats.studio import Studio
from longtake.splats.warping import slopes_of

_SOLID = 0.5  # a pixel's alpha
_THICKNESS = 0.1  # of a layer of splats as a share of its depth, at which it is trusted half
_LEAST_FACING = 0.15
_WINDOW = 7  # pixels on a side, at half the size


@dataclass(frozen=True)
class DepthMap:
    pinhole: Pinhole
    world_from_camera: np.ndarray  # [4, 4]
    planes: Tensor  # [3, H, W] depth; the distance from the surface for each unit of depth; and trust, from 0 to 1

    def points(self, every: int) -> np.ndarray:
        """[N, 4] places in the world and their depths, from one in so many rows and columns."""
        depth, _, trust = self.planes[:, ::every, ::every]
        seen = (slopes_of(self.pinhole, depth)[::every, ::every] * depth[..., None])[trust > 0].numpy()
        return np.column_stack([transform(self.world_from_camera, seen), seen[:, 2]])


def depth_map(gaussians: Gaussians, studio: Studio, pinhole: Pinhole, world_from_camera: np.ndarray) -> DepthMap:
    nearness, thickness, alpha = _main_layer(gaussians, studio, pinhole, world_from_camera)
    is_solid = (alpha > _SOLID) & (nearness > 0)
    facing = _facing(torch.where(is_solid, nearness, 0), pinhole)
    trust = facing / (1 + (thickness / nearness / _THICKNESS) ** 2)
    planes = torch.where(is_solid, torch.stack([studio.unit / nearness, facing, trust]), 0)
    return DepthMap(pinhole, world_from_camera, planes.cpu())


def _main_layer(
    gaussians: Gaussians, studio: Studio, pinhole: Pinhole, world_from_camera: np.ndarray
) -> tuple[Tensor, Tensor, Tensor]:
    """[H, W] each: the inverse depth in units at which most of a pixel is drawn, its deviation, and the alpha.

    Surfaces are a little clear, so the mean lies behind them. Three powers of inverse depth, drawn as colours, give the
    skew as well; with it the mean is moved to the heavier of two layers, and left where there is only one.
    """
    camera_from_world = torch.from_numpy(np.linalg.inv(world_from_camera))
    forward = camera_from_world[2].to(gaussians.table)
    nearness = (studio.unit / (gaussians.means @ forward[:3] + forward[3])).clamp(0, 100)
    colors = torch.stack([nearness, nearness**2, nearness**3], 1)
    painted = Gaussians(torch.cat([gaussians.table[:, :HARMONICS], (colors - 0.5) / CONSTANT_HARMONIC], 1))
    render = replace(studio, linear=False).draw(painted, pinhole, camera_from_world)

    mean, squares, cubes = (render.color / render.alpha.clamp_min(1e-6)).double()
    variance = (squares - mean**2).clamp_min(1e-12)
    skew = (cubes - 3 * mean * variance - mean**3) / variance**1.5
    return (mean - variance.sqrt() * skew / (1 + skew**2)).float(), variance.sqrt().float(), render.alpha


def _facing(nearness: Tensor, pinhole: Pinhole) -> Tensor:
    """[H, W] the normal's product with (x / z, y / z, 1).

    On a plane inverse depth is proportional to that, so its slopes give the normal. Their median ignores silhouettes,
    which would otherwise pass for surfaces seen edge on, and trail a skirt behind everything.
    """
    small = pinhole.resized(*(max(side // 2, 2) for side in (pinhole.width, pinhole.height)))
    reduced = interpolate(nearness[None, None], (small.height, small.width), mode="area")[0, 0]
    steps = torch.stack(torch.gradient(reduced, spacing=[1 / small.fy, 1 / small.fx]))
    windows = pad(steps, (_WINDOW // 2,) * 4, "replicate").unfold(1, _WINDOW, 1).unfold(2, _WINDOW, 1)
    down, across = interpolate(windows.flatten(3).median(3).values[None], nearness.shape, mode="bilinear")[0]
    slopes = slopes_of(pinhole, nearness)
    normals = torch.stack([across, down, nearness - across * slopes[..., 0] - down * slopes[..., 1]], 2)
    return (normalize(normals, dim=2) * slopes).sum(2).clamp_min(_LEAST_FACING)
