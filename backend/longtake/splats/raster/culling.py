"""Finding the Gaussians that a camera may see, so that the rest of a step never touches the others."""

from functools import cache
from math import hypot, log, sqrt

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.splats.gaussians import Gaussians
from longtake.splats.horizons import open_horizons
from longtake.splats.kernels.footprints import lens_of
from longtake.splats.raster.interface import LEAST_ALPHA, Camera

_REACH = sqrt(-2 * log(LEAST_ALPHA))  # standard deviations within which a Gaussian can be drawn


@torch.no_grad()
def rows_in_view(
    gaussians: Gaussians, camera: Camera, horizon: np.ndarray | None = None, bounds: np.ndarray | None = None
) -> Tensor:
    """A superset of the rows that are drawn: those whose bounding sphere may reach into the picture.

    On the CPU, any that are beyond the `horizon` are left out, and `bounds` remember the rest for the next call.
    """
    planes = view_planes(camera) @ camera.camera_from_world[:3]  # [5, 4]
    if gaussians.table.device.type == "cpu":
        from longtake.splats.kernels.cpu.culling import in_view, no_bounds

        horizon = open_horizons(1)[0] if horizon is None else horizon
        sight = planes.numpy(), camera.camera_from_world.detach().numpy(), lens_of(camera), horizon
        found = in_view(gaussians.table.numpy(), no_bounds(len(gaussians)) if bounds is None else bounds, *sight)
        found[:1] = True
        return torch.from_numpy(np.flatnonzero(found))
    inside = reference_inside_planes(gaussians, planes, camera.near)
    inside[:1].fill_(True)  # never none: gsplat divides by their number, which kills the process
    return inside.nonzero().squeeze(1)


def view_planes(camera: Camera) -> Tensor:
    device = camera.camera_from_world.device
    return _planes(camera.pinhole, camera.slope_limits(), _REACH * sqrt(camera.blur), device)


def reference_inside_planes(gaussians: Gaussians, planes: Tensor, near: float) -> Tensor:
    """[N] from four side planes that measure in a Gaussian's largest scale, and one that measures depth."""
    distances = torch.addmm(planes[:, 3], gaussians.means, planes[:, :3].T)  # [N, 5]
    return (distances[:, :4].amax(1) < gaussians.log_scales.amax(1).exp()) & (distances[:, 4] >= near)


@cache  # recorded steps go on reading them
def _planes(pinhole: Pinhole, limits: tuple[float, ...], margin: float, device: torch.device) -> Tensor:
    """[5, 3] in the camera's frame. Perspective stretches a footprint by at most hypot(1, the slope's limit)."""
    p = pinhole
    across, down = (_REACH * hypot(1, max(map(abs, pair))) for pair in (limits[:2], limits[2:]))
    sides = [
        [-1 / across, 0, -(p.cx + margin) / p.fx / across],
        [1 / across, 0, -(p.width - p.cx + margin) / p.fx / across],
        [0, -1 / down, -(p.cy + margin) / p.fy / down],
        [0, 1 / down, -(p.height - p.cy + margin) / p.fy / down],
    ]
    return torch.tensor([*sides, [0, 0, 1]], dtype=torch.float32, device=device)
