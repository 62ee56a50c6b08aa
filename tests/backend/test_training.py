"""The article's techniques, one at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from longtake.formats.cameras import Pinhole
from longtake.geometry.result import Depth
from longtake.job.recipe import PRESETS
from longtake.splats.adam import BETAS, adam_step, reference_step
from longtake.splats.densify import densify
from longtake.splats.evaluate import collapse_warnings, structure
from longtake.splats.gaussians import Gaussians
from longtake.splats.poses import CorrectedPoses
from longtake.splats.priors import DepthTarget, depth_loss
from longtake.splats.raster.interface import Render
from longtake.splats.schedule import Schedule
from toy_scene import CPU, PINHOLE, population, trainer


@pytest.mark.parametrize("step", [adam_step, reference_step])
def test_each_row_follows_adam_over_its_own_visits(device, step):
    ours, generator = population(6, device=device), torch.Generator().manual_seed(0)
    start, rows, rates = ours.table.clone(), torch.tensor([1, 3, 4], device=device), torch.full((14,), 0.01)
    expected = start[3, :14].cpu().clone().requires_grad_()
    adam = torch.optim.Adam([expected], 0.01, BETAS, eps=1e-15)
    for visit in range(8):
        gradient, active = torch.randn(3, 14, generator=generator), torch.tensor([True, visit % 2 == 1, False])
        step(ours, rows, active.to(device), gradient.to(device), rates.to(device))
        if active[1]:
            expected.grad = gradient[1]
            adam.step()

    moved, expected_move = (ours.table - start).cpu(), expected.detach() - start[3, :14].cpu()
    expected_move[:3] *= ours.reach[3].item()
    torch.testing.assert_close(moved[3, :14], expected_move)
    assert not moved[[0, 2, 4, 5]].any()
    assert not moved[:, 14:].any()


@pytest.mark.parametrize("step", [adam_step, reference_step])
def test_view_dependent_colour_is_paced_by_its_channel(device, step):
    ours, gradient = population(1, device=device), torch.arange(1.0, 24, device=device)[None]
    start, row = ours.table.clone(), torch.zeros(1, dtype=torch.long, device=device)
    step(ours, row, row == 0, gradient, torch.full((23,), 0.01, device=device))
    moved = (start - ours.table)[0, 14:23].view(3, 3)
    torch.testing.assert_close(moved, 0.01 * gradient[0, 14:].view(3, 3) / gradient[0, 11:14])


@pytest.mark.parametrize("faint", [10, 190])
def test_whatever_is_pruned_is_replaced(device, faint):
    p = population(device=device)
    p.gaussians.opacity_logits[:faint] = -10
    p.table[faint, 0] = torch.nan
    surviving_anchors = set(map(tuple, p.anchor[faint + 1 :].tolist()))

    densify(p, target=200, spacing=0.1, least_pull=1e-3)

    assert len(p) == 200
    assert p.table.isfinite().all()
    assert p.gaussians.opacity_logits.sigmoid().min() > 0.01
    assert set(map(tuple, p.anchor.tolist())) == surviving_anchors


@pytest.mark.parametrize(("spacing", "is_split"), [(0.01, True), (100.0, False)])
def test_size_against_the_seed_spacing_decides_between_split_and_clone(spacing, is_split):
    p = population()
    p.pull[7], p.views[7] = 1, 1
    before = Gaussians(p.table.clone())

    densify(p, target=1000, spacing=spacing, least_pull=1e-3)

    pair = Gaussians(p.table[[7, 200]])
    assert len(p) == 201
    assert (pair.log_scales < before.log_scales[7]).all() == is_split
    torch.testing.assert_close(pair.means.mean(0), before.means[7])
    assert (p.anchor[200] == before.means[7]).all()
    assert (p.gaussians.opacity_logits[:7] == before.opacity_logits[:7]).all()  # no reset


def test_growth_stops_at_the_target_and_takes_the_most_strained():
    p = population()
    p.pull[:], p.views[:] = torch.arange(200) + 1.0, 1
    densify(p, target=203, spacing=0.1, least_pull=1e-3)
    assert (p.anchor[200:] == p.anchor[[199, 198, 197]]).all()


def test_spatial_order_keeps_rows_whole_and_puts_neighbours_together(device):
    p = population(2000, device=device)
    p.store_by_columns()
    scattered = p.gaussians.means.diff(dim=0).norm(dim=1).median()

    p.order_spatially()

    assert p.gaussians.means.diff(dim=0).norm(dim=1).median() < scattered / 4
    assert (p.anchor == p.gaussians.means).all()
    assert p.table.T.is_contiguous()


def test_a_longer_walk_keeps_its_pace_and_a_longer_run_slows_down():
    short = Schedule(PRESETS["standard"].train, PINHOLE, 4000, 1, 1, 1.0, sightings=40, coverage=0.2)

    np.testing.assert_allclose(replace(short, steps=40_000, coverage=0.02).rates(0), short.rates(0), rtol=1e-6)
    np.testing.assert_allclose(replace(short, steps=16_000).rates(0), short.rates(0) / 2, rtol=1e-6)


def test_a_correction_acts_as_the_article_s_formula():
    solved = np.eye(4)
    solved[:3] = np.column_stack([Rotation.random(random_state=0).as_matrix(), (1, 2, 3)])
    poses = CorrectedPoses(np.linalg.inv(solved)[None])
    poses.calibrate([0], PINHOLE, np.random.default_rng(0).uniform(0.2, 1, (1, 32, 48)))
    np.testing.assert_allclose(poses.camera_from_world()[0], solved, atol=1e-12)

    for _ in range(5):
        poses.step([0], np.ones((1, 3, 4)), 0.01)

    omega, tau = poses.deltas().reshape(2, 3)
    turn, corrected = Rotation.from_rotvec(omega).as_matrix(), poses.camera_from_world()[0]
    assert corrected[:3].sum() < solved[:3].sum()
    assert min(np.linalg.norm(omega), np.linalg.norm(tau)) > 1e-3
    np.testing.assert_allclose(corrected[:3, :3], turn @ solved[:3, :3], atol=1e-12)
    np.testing.assert_allclose(corrected[:3, 3], turn @ solved[:3, 3] + tau, atol=1e-12)


def test_a_step_corrects_only_the_sampled_frame(device):
    t = trainer("standard", device=device)
    t.run(lambda done: None)
    before = t.poses.deltas()
    for _ in range(2):
        t.teach(5, np.array([0]))
    assert (t.poses.deltas() != before).any(1).tolist() == [True, False]


def test_a_view_that_sees_nothing_harms_nothing(device):
    t = trainer("standard", device=device, sidestep=1000)
    t.run(lambda done: None)

    assert np.isfinite(list(t.curves().values())).all()
    assert t.population.table.isfinite().all()
    np.testing.assert_allclose(t.poses.world_from_camera()[1], t.views[1].world_from_camera)


def drift_after_a_strong_anchor(preset, device):
    """How far each Gaussian is from its anchor, having started 0.1 away from it."""
    t = trainer(preset, device=device, anchor_weight=1e6)
    t.population.anchor[:, 0] += 0.1
    t.run(lambda done: None)
    return (t.population.anchor - t.population.gaussians.means)[:, 0].cpu()


def test_the_article_anchors_every_gaussian(device):
    assert (drift_after_a_strong_anchor("article", device) < 0.098).all()


def test_other_presets_anchor_only_visible_gaussians_from_dense_seeds(device):
    visible, unseen = drift_after_a_strong_anchor("standard", device).split(100)
    assert (visible[0::2] < 0.098).all()
    assert (visible[1::2] > 0.1).any()  # free to move away
    torch.testing.assert_close(unseen, torch.full((100,), 0.1))


@pytest.mark.parametrize("preset", ["standard", "article"])
def test_training_does_not_depend_on_the_world_s_scale(preset):
    small, large = trainer(preset), trainer(preset, scale=64.0)
    for each in (small, large):
        each.run(lambda done: None)
    small_curves, large_curves = small.curves(), large.curves()

    for term in ("l1", "dssim", "depth", "anchor"):
        assert small_curves[term][-1] > 0
        assert large_curves[term] == pytest.approx(small_curves[term], rel=0.02)


def test_the_depth_loss_is_masked_l1_on_inverse_depth():
    pixels, depths = np.array([(10.5, 5.5), (30.5, 20.5), (1.5, 1.5), (-3, 2)]), np.array([1.0, 8, 1e-3, 1e-3])
    samples = Depth(np.full(4, 7), pixels, depths, confidence=np.array([0.9, 0.9, 0.01, 0.9]))
    target = DepthTarget.of(samples, 7, PINHOLE, CPU)
    render = Render(None, torch.full((16, 24), 4 * 0.8), torch.full((16, 24), 0.8), True, None)  # at half the size

    assert depth_loss(render, target, unit=2).item() == pytest.approx((abs(0.5 - 2) + abs(0.5 - 0.25)) / 2, abs=1e-3)
    assert depth_loss(render, DepthTarget.of(samples, 8, PINHOLE, CPU), unit=2) == 0


def test_the_article_preset_is_the_published_recipe():
    recipe, full = PRESETS["article"], Pinhole(1080, 1920, 1, 1, 0, 0)
    schedule = Schedule(recipe.train, full, recipe.train.steps.at(300), 1, 1, 1.0)

    assert schedule.steps == 60_000
    assert (schedule.depth_weight(0), schedule.depth_weight(59_999)) == (1.0, 0.01)
    assert schedule.depth_weight(30_000) == pytest.approx(0.1, rel=1e-3)
    assert (schedule.pinhole_at(0), schedule.degree(3_000)) == (full, 3)
    assert any(schedule.densifies(step, step + 1) for step in range(58_000, 60_000))
    assert (recipe.train.anchor_weight, recipe.train.blend, recipe.refine.bundle_adjust) == (1.0, "srgb", False)
    assert recipe.geometry.pixels < recipe.frames.long_side**2 / 4


def test_structural_statistics_name_each_collapse():
    splats = population().gaussians.to_splats()
    assert collapse_warnings(structure(splats.log_scales), seeds=200, spacing=0.1) == []
    assert "pruned" in collapse_warnings(structure(splats.log_scales), seeds=800, spacing=0.1)[0]
    assert "sparse" in collapse_warnings(structure(splats.log_scales), seeds=200, spacing=10)[0]

    splats.log_scales[:10, 1] += np.log(500)
    statistics = structure(splats.log_scales)
    assert (statistics["needle_ratio_median"], statistics["needle_ratio_p99"]) == pytest.approx((1, 500), rel=1e-3)
    assert "needles" in collapse_warnings(statistics, seeds=200, spacing=0.1)[0]
