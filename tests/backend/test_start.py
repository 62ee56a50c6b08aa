"""Stereo depth and the dense start, against the synthetic walk's true depth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from demo.truth import disturbed
from demo.walk import Walk
from longtake.formats.poses import transform
from longtake.geometry.seeds import Seeds
from longtake.job.recipe import PRESETS
from longtake.splats.photos import reduced
from longtake.splats.roughness import ROUGH, misalignment
from longtake.splats.start import dense_start
from longtake.splats.stereo import stereo_depth
from longtake.splats.views import View

WALK = Walk(160, 90, frames=10, degrees=25, distortion=0)
PIXELS = np.indices((160, 90)).T.reshape(-1, 2) + 0.5


@pytest.fixture
def views(device):
    photos = (torch.from_numpy(WALK.image(frame)).to(device).permute(2, 0, 1) for frame in range(WALK.frames))
    return [View(frame, WALK.world_from_camera[frame], partial(reduced, each)) for frame, each in enumerate(photos)]


@pytest.fixture(scope="module")
def sparse():
    colors, depths, rays = WALK.look(5, PIXELS[::37])
    is_solid = np.isfinite(depths)
    positions = WALK.world_from_camera[5, :3, 3] + rays[is_solid] * depths[is_solid, None]
    return Seeds(positions, colors[is_solid], np.zeros(len(positions), bool))


def test_stereo_finds_most_depths_and_few_wrong_ones(views, sparse):
    maps = stereo_depth(views, sparse.positions, WALK.pinhole, 160)

    found = maps.nearness.cpu().numpy().ravel()
    truth = np.concatenate([1 / WALK.look(view, PIXELS)[1] for view in maps.views])
    errors = np.abs(found - truth)[found > 0] / found[found > 0]
    assert np.mean(found[truth > 0] > 0) > 0.5
    assert np.median(errors) < 0.02
    assert np.mean(errors > 0.2) < 0.1


def test_the_start_gains_points_on_surfaces_and_depth_for_the_loss(views, sparse):
    start = dense_start(sparse, views, WALK.pinhole, PRESETS["draft"].train, needs_stereo=True)

    seen = transform(np.linalg.inv(WALK.world_from_camera[5]), start.points.positions)
    colors, depths, _ = WALK.look(5, WALK.pinhole.project(seen))
    assert len(start.seeds.positions) > len(start.points) > 10 * len(sparse.positions)
    assert np.median(np.abs(depths / seen[:, 2] - 1)) < 0.03
    assert np.median(np.abs(colors - start.points.colors / 255)) < 0.05
    assert all(len(view.depth) > 100 for view in start.views)


def test_a_masked_picture_and_cameras_that_do_not_move_give_no_points(views, sparse, device):
    everything = torch.ones(1, 1, dtype=torch.bool, device=device)
    for hopeless in ([replace(view, passing=everything) for view in views[:3]], [views[0]] * 3):
        assert not len(dense_start(sparse, hopeless, WALK.pinhole, PRESETS["draft"].train, needs_stereo=True).points)


def test_poses_half_a_degree_out_count_as_rough_and_true_ones_do_not(views, sparse):
    rough = [replace(view, world_from_camera=pose) for view, pose in zip(views, disturbed(WALK), strict=True)]
    assert (
        misalignment(views, sparse.positions, WALK.pinhole)
        < ROUGH
        < misalignment(rough, sparse.positions, WALK.pinhole)
    )
