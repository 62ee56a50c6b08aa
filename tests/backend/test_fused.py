"""The fused step against the plain one, and every Triton kernel against the compiler."""

import os
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from longtake.formats.cameras import Pinhole
from longtake.splats.gaussians import LOG_SCALE, table_width
from longtake.splats.horizons import open_horizons
from longtake.splats.priors import DepthTarget
from longtake.splats.steps.lesson import Lesson
from longtake.splats.steps.room import Room
from toy_scene import CPU, trainer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's, about masked lanes
PINHOLE = Pinhole(19, 10, 14.0, 14.0, 10.0, 5.5)


def taught(device, preset="standard", degree=3, pace=1.0, linear=True):
    """The population, and the outcome of two steps with every loss at work."""
    t = trainer(preset, device=device, count=40, anchor_weight=3.0, overdraw_weight=0.01)
    p, studio, noise = t.population, replace(t.studio, linear=linear), torch.Generator().manual_seed(0)
    p.table[:, LOG_SCALE:] += 0.3 * torch.randn(40, 56, generator=noise).to(device)
    p.anchor += 0.05
    p.variance += 1e-4  # so that a step follows the gradient's size, and not only its sign
    p.visits += 50
    p.frozen[3:9] = True
    depth = DepthTarget((torch.rand(40, 3, generator=noise) * torch.tensor([1, 1, 4])).to(device))
    views = [
        replace(t.views[0], depth=depth, gain=np.array([2.0, 1, 0.7]), white=0.3),
        t.views[1].without(torch.tensor([[True, False, False]], device=device)),
    ]
    rates, backgrounds = t.schedule.rates(9)[: table_width(degree)] * 5 * pace, np.eye(3)[:2] * 0.6 + 0.1
    sights = t.poses.camera_from_world(), open_horizons(2)
    lesson = Lesson(views, *sights, backgrounds, PINHOLE, rates, 0.1, PINHOLE.resized(4, 3))
    return p, replace(t, studio=studio).steps.take(lesson)


def assert_alike(device, **case):
    (actual, outcome), (expected, plain) = taught(device, **case), taught(CPU, **case)
    for each in fields(expected):
        wanted = getattr(expected, each.name).double()
        errors = (getattr(actual, each.name).cpu().double() - wanted).norm(dim=0)
        assert (errors <= (1e-5 if each.name == "table" else 2e-3) * wanted.norm(dim=0)).all(), each.name
    np.testing.assert_allclose(outcome.terms[:, :3], plain.terms[:, :3], rtol=1e-3)
    np.testing.assert_allclose(outcome.terms[:, 3], plain.terms[:, 3], rtol=0.2)  # over those drawn, not those in view
    np.testing.assert_allclose(outcome.of_poses, plain.of_poses, atol=2e-3 * np.abs(plain.of_poses).max())
    np.testing.assert_allclose(outcome.furthest, plain.furthest, rtol=1e-3)
    torch.testing.assert_close(torch.stack(outcome.glimpses).cpu(), torch.stack(plain.glimpses), atol=1e-3, rtol=1e-3)
    return actual


@pytest.mark.parametrize("case", [{}, {"preset": "article", "degree": 1, "linear": False}])
def test_the_fused_step_is_the_plain_one(triton_device, case):
    assert assert_alike(triton_device, **case).momentum.any()


def test_a_frozen_step_changes_no_gaussian(triton_device):
    assert not assert_alike(triton_device, pace=0.0).momentum.any()


def test_a_step_that_outgrows_its_buffers_is_taken_again(triton_device, monkeypatch):
    rooms, resize = [(3, 1000), (1000, 20)], Room.resize

    def too_small(room, *given):
        resize(room, *given)
        room.sizes = rooms.pop() if rooms else room.sizes

    monkeypatch.setattr(Room, "resize", too_small)
    assert_alike(triton_device)
    assert not rooms


def test_clusters_out_of_view_are_skipped_until_they_come_into_it(triton_device):
    from longtake.splats.kernels.gpu import project
    from longtake.splats.kernels.gpu.clusters import unknown_bounds

    t = trainer("standard", device=triton_device, count=1000)
    p, random = t.population, np.random.default_rng(0)
    p.gaussians.means[:, 0] *= 12
    p.gaussians.log_scales[::97] += 2
    p.order_spatially()
    p.store_by_columns()
    boxes, read = unknown_bounds(p.table), []
    for pose in np.tile(np.eye(4), (12, 1, 1)):
        pose[:3] = np.column_stack([Rotation.random(rng=random).as_matrix(), random.normal(size=3) * 4])
        scene = p.table, 14, t.studio.camera(PINHOLE, torch.tensor(pose)), True, len(p)
        culled, whole = (project.forward(*scene, each) for each in (boxes, unknown_bounds(p.table)))
        in_view, expected = (each.rows[: each.found.item()].sort().values for each in (culled, whole))
        assert in_view.tolist() == expected.tolist()
        p.gaussians.means[in_view.long()] += 0.5
        read.append(culled.clusters.near[0].item())
    assert min(read) < read[0] == 8


def test_every_kernel_compiles_for_rtx_30_40_and_50(triton_device):
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    command = sys.executable, Path(__file__).with_name("compile_kernels.py"), "86", "89", "120"
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {line.split()[0] for line in done.stdout.splitlines()} == {"sm_86", "sm_89", "sm_120"}
