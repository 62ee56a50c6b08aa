"""The yardstick: a plain gsplat loop with fused Adam, and Longtake's fused loss so that SSIM costs both the same."""

import random
from dataclasses import dataclass

import gsplat
import numpy as np
import torch

from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.geometry.extent import neighbour_distances
from longtake.splats.gaussians import Gaussians
from longtake.splats.photometric import photometric_loss
from longtake.splats.raster.by_gsplat import calibration
from longtake.splats.raster.interface import Render
from longtake.splats.studio import Studio

CUDA = torch.device("cuda")
RATES = {"means": 1.6e-4, "scales": 5e-3, "quats": 1e-3, "opacities": 5e-2, "sh0": 2.5e-3, "shN": 2.5e-3 / 20}


def rasterise(splats, pinhole, pose, degree=3, mode="RGB"):
    means, scales, quats, opacities, *harmonics = splats
    shapes = means, quats, scales.exp(), opacities.sigmoid(), torch.cat(harmonics, 1)
    camera = pose[None], calibration(pinhole, CUDA), pinhole.width, pinhole.height
    return gsplat.rasterization(*shapes, *camera, sh_degree=degree, packed=False, render_mode=mode)


def parts_of(g):
    return g.means, g.log_scales, g.quaternions, g.opacity_logits, g.harmonics[:, :1], g.harmonics[:, 1:]


@dataclass(frozen=True)
class ClassicStudio(Studio):
    """Draws as the loop trains: sRGB blending, and a dilation of 0.3 square pixels."""

    def rasterise(self, gaussians, camera):
        channels, alpha, _ = rasterise(parts_of(gaussians), camera.pinhole, camera.camera_from_world, mode="RGB+D")
        return Render.of(torch.cat([channels, alpha], 3)[0].permute(2, 0, 1).contiguous(), False, None)


def first_splats(points):
    count = len(points)
    radii = np.sqrt((neighbour_distances(points.positions, 3) ** 2).mean(1)).clip(1e-7)
    shapes = (
        np.log(radii)[:, None].repeat(3, 1),
        np.random.default_rng(0).random((count, 4)),
        np.full(count, -np.log(9)),
    )
    colors = (points.colors / 255 - 0.5) / CONSTANT_HARMONIC, np.zeros((count, 45))
    return Gaussians(torch.tensor(np.column_stack([points.positions, *shapes, *colors]), dtype=torch.float32).cuda())


class PlainGsplat:
    """The settings of the original 3DGS, with gsplat's default strategy growing for the first half."""

    def __init__(self, gaussians, views, pinhole):
        centres = np.array([view.world_from_camera[:3, 3] for view in views])
        self.extent, self.pinhole = 1.1 * np.linalg.norm(centres - centres.mean(0), axis=1).max(), pinhole
        self.views = [(torch.tensor(np.linalg.inv(view.world_from_camera)).float().cuda(), view) for view in views]
        self.splats = {
            name: torch.nn.Parameter(part.contiguous()) for name, part in zip(RATES, parts_of(gaussians), strict=True)
        }
        self.optimisers = {
            name: torch.optim.Adam([self.splats[name]], rate * self.extent ** (name == "means"), eps=1e-15, fused=True)
            for name, rate in RATES.items()
        }

    def gaussians(self):
        return Gaussians(torch.cat([self.splats[name].detach().view(len(self.splats[name]), -1) for name in RATES], 1))

    def steps(self, count, grows=True):
        """Yields after each."""
        strategy = gsplat.DefaultStrategy(refine_stop_iter=count // 2 if grows else 0)
        state, generator = strategy.initialize_state(self.extent), random.Random(0)
        decay = torch.optim.lr_scheduler.ExponentialLR(self.optimisers["means"], 0.01 ** (1 / count))
        epochs = (generator.sample(self.views, len(self.views)) for _ in range(count))
        for step, (pose, view) in zip(range(count), (each for epoch in epochs for each in epoch), strict=False):
            degree = min(step // 1000, 3) if grows else 3
            colors, _, info = rasterise([self.splats[name] for name in RATES], self.pinhole, pose, degree)
            strategy.step_pre_backward(self.splats, self.optimisers, state, step, info)
            photometric_loss(colors[0].permute(2, 0, 1), view.photo(self.pinhole))[0].backward()
            for optimiser in self.optimisers.values():
                optimiser.step()
                optimiser.zero_grad()
            decay.step()
            strategy.step_post_backward(self.splats, self.optimisers, state, step, info, packed=False)
            yield step + 1
