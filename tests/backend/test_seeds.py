import numpy as np
import torch

from longtake.formats.cameras import Pinhole
from longtake.formats.points import Points
from longtake.geometry.seeds import Seeds, voxelise_selectively
from longtake.job.recipe import SeedRecipe
from longtake.splats.gaps import with_gaps_filled
from longtake.splats.priors import DepthTarget
from longtake.splats.views import View


def wall_and_wire():
    """A dense red wall, and a blue wire of close pairs, which any uniform voxel that thins the wall would merge."""
    wall = np.random.default_rng(0).random((20_000, 3)) * (1, 1, 0)
    wire = np.array([(0.2 * i + gap, 0.5, 1) for i in range(20) for gap in (0, 1e-5)])
    colors = np.repeat(np.uint8([(255, 0, 0), (0, 0, 255)]), [len(wall), len(wire)], axis=0)
    return Points(np.concatenate([wall, wire]), colors, np.ones(len(colors))), wire


def test_only_dense_regions_are_merged():
    points, wire = wall_and_wire()
    seeds = voxelise_selectively(points, SeedRecipe(), most=2_000)

    assert 500 < len(seeds.positions) <= 2_000
    np.testing.assert_equal(seeds.positions[seeds.positions[:, 2] > 0.5], wire)
    assert not seeds.dense[seeds.positions[:, 2] > 0.5].any()
    assert seeds.dense.sum() > 0.9 * len(seeds.dense)
    np.testing.assert_allclose(seeds.colors[seeds.dense], np.tile((1, 0, 0), (seeds.dense.sum(), 1)))


def test_merging_does_not_depend_on_the_world_s_scale():
    points, _ = wall_and_wire()
    larger = Points(points.positions * 64, points.colors, points.confidence)
    small, large = (voxelise_selectively(each, SeedRecipe(), most=50_000) for each in (points, larger))
    np.testing.assert_allclose(large.positions, small.positions * 64)


def test_a_cloud_with_no_dense_region_is_left_alone():
    points = Points(np.float32([[i, 0, 0] for i in range(30)]), np.zeros((30, 3), np.uint8), np.ones(30))
    np.testing.assert_equal(voxelise_selectively(points, SeedRecipe(), most=100).positions, points.positions)


def test_gaps_get_seeds_at_their_neighbours_depth_and_in_their_own_colour():
    places = torch.rand(800, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([0.5, 1])  # the left half
    view = View(
        0,
        np.eye(4),
        lambda pinhole: torch.full((3, pinhole.height, pinhole.width), 51, dtype=torch.uint8),
        DepthTarget(torch.column_stack([places, torch.full((800,), 3.0)])),
    )
    seeds = Seeds(np.zeros((1, 3)), np.zeros((1, 3)), np.ones(1, bool))
    pinhole = Pinhole(200, 100, 150, 150, 100, 50)

    once, twice = (with_gaps_filled(seeds, views, pinhole) for views in ([view], [view, view]))

    assert len(once.positions) == len(twice.positions) > 30
    assert (once.positions[1:, 0] > 0).all()
    np.testing.assert_allclose(once.positions[1:, 2], 3)
    np.testing.assert_allclose(once.colors[1:], 0.2, rtol=1e-6)
    assert not once.dense[1:].any()
