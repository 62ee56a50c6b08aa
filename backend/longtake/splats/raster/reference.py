"""The maths of splatting, stated once. It visits every Gaussian at every pixel: for tests and for reading."""

import torch
from torch import Tensor

from longtake.formats import harmonics
from longtake.splats.color import linear_from_srgb
from longtake.splats.gaussians import Gaussians
from longtake.splats.raster.interface import LEAST_ALPHA, LEAST_TRANSMITTANCE, MOST_ALPHA, Camera, Render


def rasterise(gaussians: Gaussians, camera: Camera, linear: bool) -> Render:
    pinhole, like = camera.pinhole, gaussians.table
    centres, depths, covariances = project(gaussians, camera)

    # The pixel filter widens each Gaussian and thins it to keep its mass.
    filtered = covariances + camera.blur * torch.eye(2).to(like)
    opacities = gaussians.opacity_logits.sigmoid() * (covariances.det() / filtered.det()).sqrt()
    opacities = torch.where(depths >= camera.near, opacities.clamp_max(MOST_ALPHA), 0)

    x, y = torch.meshgrid(torch.arange(pinhole.width), torch.arange(pinhole.height), indexing="xy")
    offsets = torch.stack([x, y], dim=-1).to(like) + 0.5 - centres[:, None, None]  # [N, H, W, 2]
    powers = -torch.einsum("nhwi,nij,nhwj->nhw", offsets, filtered.inverse(), offsets) / 2
    if powers.requires_grad:
        powers.retain_grad()
    alphas = opacities[:, None, None] * powers.exp()
    alphas = torch.where(alphas >= LEAST_ALPHA, alphas, 0)  # [N, H, W]

    order = depths.argsort()  # front to back
    alphas = alphas[order]
    behind = (1 - alphas).cumprod(0)  # the transmittance after each Gaussian
    weights = torch.where(behind > LEAST_TRANSMITTANCE, alphas * behind / (1 - alphas), 0)

    def pull() -> Tensor:
        assert powers.grad is not None
        mean_slopes = (2 / torch.pi * filtered.inverse().diagonal(dim1=1, dim2=2)).sqrt()  # of the power, unsigned
        return powers.grad.abs().sum((1, 2))[:, None] * mean_slopes

    color = torch.einsum("nhw,nc->chw", weights, shade(gaussians, camera, linear)[order])
    return Render(color, torch.einsum("nhw,n->hw", weights, depths[order]), weights.sum(0), linear, pull)


def project(gaussians: Gaussians, camera: Camera) -> tuple[Tensor, Tensor, Tensor]:
    """Centres [N, 2] in pixels, depths [N], and covariances [N, 2, 2] = J W Sigma W^T J^T."""
    pinhole, like = camera.pinhole, gaussians.table
    rotation, translation = camera.camera_from_world[:3, :3], camera.camera_from_world[:3, 3]
    focal, centre = like.new_tensor([pinhole.fx, pinhole.fy]), like.new_tensor([pinhole.cx, pinhole.cy])
    in_camera = gaussians.means @ rotation.T + translation
    depths = in_camera[:, 2]
    slopes = in_camera[:, :2] / depths[:, None]

    limited = slopes.clamp(*like.new_tensor(camera.slope_limits()).view(2, 2).T)
    jacobians = torch.cat([torch.eye(2).to(like).expand(len(like), 2, 2), -limited[:, :, None]], dim=2)
    jacobians = jacobians * (focal / depths[:, None])[:, :, None]  # [N, 2, 3]
    axes = jacobians @ rotation @ gaussians.axes()
    return slopes * focal + centre, depths, axes @ axes.mT


def shade(gaussians: Gaussians, camera: Camera, linear: bool) -> Tensor:
    """[N, 3] in the blend space."""
    directions = torch.nn.functional.normalize(gaussians.means - camera.position(), dim=1)
    basis = torch.stack(harmonics.basis(*directions.T), dim=1)[:, : gaussians.harmonics.shape[1]]
    return blend_color(torch.einsum("nk,nkc->nc", basis, gaussians.harmonics), linear)


def blend_color(harmonic_sums: Tensor, linear: bool) -> Tensor:
    """Harmonics hold sRGB about mid grey, whichever space they are blended in."""
    srgb = (harmonic_sums + 0.5).clamp_min(0)
    return linear_from_srgb(srgb) if linear else srgb
