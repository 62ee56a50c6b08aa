"""A scene small enough to train in a test, even in Triton's interpreter."""

from dataclasses import replace

import numpy as np
import torch

from longtake.formats.cameras import Pinhole
from longtake.geometry.seeds import Seeds
from longtake.job.recipe import PRESETS
from longtake.splats.population import Population, seed_gaussians
from longtake.splats.poses import CorrectedPoses
from longtake.splats.priors import DepthTarget
from longtake.splats.schedule import Schedule
from longtake.splats.studio import Studio, to_pixels
from longtake.splats.trainer import Trainer
from longtake.splats.views import View

CPU = torch.device("cpu")
PINHOLE = Pinhole(48, 32, 40.0, 40.0, 24.0, 16.0)


def population(count=200, scale=1.0, device=CPU):
    """The first half is ahead of the origin and the second behind it; even rows came from dense seeds."""
    generator = np.random.default_rng(0)
    positions = generator.uniform((-1, -0.7, 2), (1, 0.7, 3), (count, 3))
    positions[count // 2 :] *= -1
    seeds = Seeds(scale * positions, generator.random((count, 3)), np.arange(count) % 2 == 0)
    reach = np.linalg.norm(seeds.positions, axis=1)
    return Population.of(seed_gaussians(seeds, reach, device), seeds.dense, reach)


def trainer(preset, scale=1.0, device=CPU, count=200, sidestep=0.2, **changes):
    def pixels(pinhole):
        ramp = torch.linspace(0.1, 0.9, pinhole.width, device=device)
        return to_pixels(ramp.expand(3, pinhole.height, -1)).contiguous()

    depth = DepthTarget(torch.tensor([[0.5, 0.5, 2.0 * scale]], device=device))
    poses = np.array([np.eye(4), np.eye(4)])
    poses[1, 0, 3] = sidestep * scale
    views = [View(frame, pose, pixels, depth) for frame, pose in enumerate(poses)]
    schedule = Schedule(replace(PRESETS[preset].train, **changes), PINHOLE, 10, count, count, spacing=0.1 * scale)
    studio = Studio(device, True, unit=2.5 * scale)
    return Trainer(population(count, scale, device), views, CorrectedPoses(poses), studio, schedule)
