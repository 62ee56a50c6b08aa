"""Training on a few pictures of noise, to compile and load the GPU's kernels while the cameras are solved."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from longtake.formats.cameras import Pinhole
from longtake.geometry.seeds import Seeds
from longtake.gpu import release_memory, unless_memory_runs_out
from longtake.job.recipe import PRESETS, Growth
from longtake.splats.evaluate import score
from longtake.splats.fitting import fit
from longtake.splats.photos import reduced
from longtake.splats.views import View

_VIEWS, _SEEDS, _STEPS = 4, 100, 60  # enough steps for a round of densification
_PINHOLE = Pinhole(160, 96, 160, 160, 80, 48)


def run() -> None:
    with unless_memory_runs_out():  # training knows what to do about that
        _rehearse(torch.device("cuda"))
    release_memory()


def _rehearse(device: torch.device) -> None:
    random, poses = np.random.default_rng(0), np.tile(np.eye(4), (_VIEWS, 1, 1))
    photo = torch.tensor(random.integers(256, size=(3, _PINHOLE.height, _PINHOLE.width), dtype=np.uint8), device=device)
    poses[:, 0, 3] = np.linspace(0, 0.1, _VIEWS)
    views = [View(frame, pose, partial(reduced, photo)) for frame, pose in enumerate(poses)]
    positions = random.uniform((-1, -0.5, 2), (1, 0.5, 3), (_SEEDS, 3))
    seeds = Seeds(positions, random.random((_SEEDS, 3)), np.zeros(_SEEDS, bool))
    recipe = replace(PRESETS["standard"].train, steps=Growth.fixed(_STEPS), match_exposure=False)
    done = fit(views, seeds, _PINHOLE, recipe, {"adjusted": True, "engine": "sfm"}, device, lambda done: None)
    score(0, done.studio.draw(done.gaussians, _PINHOLE, torch.eye(4)).srgb(), views[0].photo(_PINHOLE))
