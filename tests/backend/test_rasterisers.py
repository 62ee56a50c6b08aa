"""Each rasteriser against the plain-PyTorch statement, and that against finite differences."""

from dataclasses import replace
from importlib import import_module
from math import inf, nan

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from longtake.formats import harmonics
from longtake.formats.cameras import Pinhole
from longtake.splats.gaussians import LOG_SCALE, OPACITY_LOGIT, Gaussians, table_width
from longtake.splats.kernels.cpu.culling import unknown_bounds
from longtake.splats.kernels.horizon import CELLS
from longtake.splats.raster import reference
from longtake.splats.raster.culling import reference_inside_planes, rows_in_view, view_planes
from longtake.splats.raster.interface import Camera
from longtake.splats.studio import Studio

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning:triton.runtime.interpreter"
)  # the interpreter's, about masked lanes


def random_scene(seed, count=120, degree=3, size=(45, 38)):
    """Gaussians all around an off-centre camera: needles, opaque ones, some behind it and some off screen."""
    rng = np.random.default_rng(seed)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.random(random_state=seed).as_matrix(), rng.normal(size=3)
    in_camera = rng.uniform((-2.5, -2.5, -0.5), (2.5, 2.5, 4), (count, 3))
    table = rng.normal(size=(count, table_width(degree))) * 0.5
    table[:, :3] = (in_camera - pose[:3, 3]) @ pose[:3, :3]
    table[:, LOG_SCALE : LOG_SCALE + 3] = rng.uniform(-4, -0.5, (count, 3))
    table[:, OPACITY_LOGIT] = rng.uniform(-3, 8, count)
    pinhole = Pinhole(*size, 40.0, 43.0, size[0] / 2 + 1.7, size[1] / 2 - 2.2)
    return torch.tensor(table), Camera(pinhole, torch.tensor(pose), near=0.2)


@pytest.fixture(params=["cpu", "gpu", "by_gsplat"])
def rasteriser(request):
    """A function and its device."""
    if request.param == "by_gsplat" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    device = torch.device("cpu") if request.param == "cpu" else request.getfixturevalue("triton_device")
    return import_module(f"longtake.splats.raster.{request.param}").rasterise, device


def draw_and_differentiate(rasterise, table, camera, linear):
    table = table.detach().requires_grad_()
    pose = camera.camera_from_world.detach().to(table).requires_grad_()
    render = rasterise(Gaussians(table), replace(camera, camera_from_world=pose), linear)
    channels = render.channels()
    weights = torch.randn(channels.shape, generator=torch.Generator().manual_seed(0))
    (channels * weights.to(channels)).sum().backward()
    results = {"channels": channels, "table": table.grad, "pose": pose.grad[:3], "pull": render.pull()}
    return {name: value.detach().cpu().double() for name, value in results.items()}


@pytest.mark.parametrize(
    ("seed", "count", "degree", "size", "linear"),
    [
        (0, 120, 3, (45, 38), True),
        (1, 120, 3, (45, 38), False),
        (2, 600, 0, (33, 65), True),  # so crowded that pixels run out of light
        (3, 12, 1, (101, 67), True),  # so bare that tiles are empty
        (4, 120, 2, (3, 2), False),
    ],
)
def test_pictures_and_gradients_match_the_reference(rasteriser, seed, count, degree, size, linear):
    rasterise, device = rasteriser
    table, camera = random_scene(seed, count, degree, size)
    expected = draw_and_differentiate(reference.rasterise, table, camera, linear)
    actual = draw_and_differentiate(rasterise, table.to(device, torch.float32), camera, linear)

    assert expected["channels"][4].max() > 0.3
    if "gsplat" in rasterise.__module__:  # it has the slope at each pixel where the others take the mean slope
        ours, its = expected.pop("pull"), actual["pull"]
        assert ((its > 0) == (ours > 0)).double().mean() > 0.99
        if min(size) > 3:  # that mean is over a whole splat
            assert 0.7 < (its / ours)[ours > 0].median() < 1.4
    for name in expected:
        # Per parameter, so that large gradients cannot hide wrong small ones.
        axis = 0 if name == "table" else None
        error = (actual[name] - expected[name]).norm(dim=axis) / expected[name].norm(dim=axis)
        assert error.max() < 2e-3, name


@pytest.mark.parametrize("linear", [True, False])
def test_the_reference_matches_finite_differences(linear):
    table, camera = random_scene(5, count=25)
    table[:, LOG_SCALE : LOG_SCALE + 3] += 1  # to cover so few pixels well
    camera = replace(camera, pinhole=Pinhole(14, 11, 6.0, 7.0, 7.4, 5.1))

    def draw(table, pose):
        render = reference.rasterise(Gaussians(table), replace(camera, camera_from_world=pose), linear)
        return render.srgb(np.array([0.1, 0.5, 0.9])), render.depth, render.alpha

    assert draw(table, camera.camera_from_world)[2].max() > 0.5
    inputs = table.requires_grad_(), camera.camera_from_world.requires_grad_()
    assert torch.autograd.gradcheck(draw, inputs, eps=1e-7)


def test_one_gaussian_looks_as_the_formula_says():
    table = torch.zeros(1, table_width(0), dtype=torch.float64)
    table[0, :10] = torch.tensor([0, 0, 2, *np.log([0.2, 0.1, 0.3]), 1, 0, 0, 0])
    camera = Camera(Pinhole(9, 9, 20.0, 20.0, 4.5, 4.5), torch.eye(4).double(), blur=0.0)

    render = reference.rasterise(Gaussians(table), camera, linear=True)

    # Opacity 1/2, deviations of 2 and 1 pixels, mid grey.
    assert render.alpha[4, 4].item() == pytest.approx(0.5)
    assert render.alpha[4, 6].item() == pytest.approx(0.5 * np.exp(-0.5))
    assert render.alpha[6, 4].item() == pytest.approx(0.5 * np.exp(-2))
    assert render.depth[4, 4].item() == pytest.approx(0.5 * 2)
    assert render.color[0, 4, 4].item() == pytest.approx(0.5 * 0.2140, abs=1e-4)


def test_the_harmonics_are_orthonormal():
    z, weights = np.polynomial.legendre.leggauss(8)
    angle = np.arange(16) * 2 * np.pi / 16
    z, angle = np.repeat(z, 16), np.tile(angle, 8)
    basis = np.array(harmonics.basis(np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z))
    np.testing.assert_allclose((basis * np.repeat(weights, 16) * np.pi / 8) @ basis.T, np.eye(16), atol=1e-12)


def test_culling_never_leaves_a_rasteriser_with_no_rows():
    table, camera = random_scene(0)
    camera = replace(camera, camera_from_world=camera.camera_from_world.float(), near=100.0)
    assert len(rows_in_view(Gaussians(table.float()), camera)) == 1


def test_the_culling_kernel_matches_its_statement():
    table, camera = random_scene(0, count=400)
    gaussians, camera = Gaussians(table.float()), replace(camera, camera_from_world=camera.camera_from_world.float())
    expected = reference_inside_planes(gaussians, view_planes(camera) @ camera.camera_from_world[:3], camera.near)
    assert 0 < expected.sum() < len(table)
    assert set(rows_in_view(gaussians, camera).tolist()) == {0, *np.flatnonzero(expected)}


def test_remembered_bounds_cull_the_same_rows_while_those_in_view_move():
    random, camera = np.random.default_rng(0), random_scene(0)[1]
    gaussians = Gaussians(torch.zeros(20_001, table_width(0)))
    clumps = random.normal(0, 6, (101, 3)).repeat(200, 0)[: len(gaussians)]
    gaussians.means[:] = torch.from_numpy(random.normal(clumps, 0.3))
    gaussians.log_scales[:] = torch.from_numpy(random.normal(-5, 0.8, (len(gaussians), 3)))
    gaussians.means[500::1000, 0], gaussians.means[700::1000, 2], gaussians.log_scales[900::1000] = nan, inf, nan
    bounds, hidden = unknown_bounds(len(gaussians)), 0

    for turn in Rotation.random(40, rng=random):
        pose = torch.eye(4)
        pose[:3] = torch.from_numpy(np.column_stack([turn.as_matrix(), random.normal(0, 3, 3)]))
        camera, horizon = replace(camera, camera_from_world=pose), random.uniform(2, 12, (CELLS, CELLS)).astype("f")
        rows = rows_in_view(gaussians, camera, horizon, bounds)

        assert torch.equal(rows, rows_in_view(gaussians, camera, horizon))
        hidden += len(rows_in_view(gaussians, camera)) - len(rows)
        gaussians.means[rows[1:]] += torch.from_numpy(random.normal(0, 0.5, 3)).float()
    assert hidden > 10_000
    assert np.isfinite(bounds).all(1).mean() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_culling_drops_only_what_is_not_drawn(device, seed):
    table, camera = random_scene(seed, count=400)
    table = table.to(device, torch.float32)
    camera = replace(camera, camera_from_world=camera.camera_from_world.to(table))
    studio = Studio(device, True, unit=1)

    rows = rows_in_view(Gaussians(table), camera)

    assert len(rows) < 0.8 * len(table)
    whole, culled = (studio.rasterise(Gaussians(each), camera) for each in (table, table[rows]))
    torch.testing.assert_close(culled.color, whole.color)
