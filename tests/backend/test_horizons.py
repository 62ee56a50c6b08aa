"""A step leaves out what stands behind a wall, and nothing that it could see."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from longtake.formats.cameras import Pinhole
from toy_scene import trainer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's, about masked lanes
PINHOLE = Pinhole(32, 16, 32.0, 32.0, 16.0, 8.0)
WALL = slice(18)
HIDDEN, LARGE, BESIDE, CLOSE_BEHIND = range(18, 22)


@pytest.fixture(params=["plain", "fused"])
def street(request):
    """A wall fills the left of the picture, and lets a little light through."""
    device = request.getfixturevalue("triton_device") if request.param == "fused" else torch.device("cpu")
    t = trainer("standard", device=device, count=22, correct_poses=False, coarse_until=0.0, pace=1e-6)
    gaussians = t.population.gaussians
    wall = [(x, y, 2) for x in (-1.1, -0.9, -0.7, -0.5, -0.3, -0.1) for y in (-0.45, 0, 0.45)]
    gaussians.means[:] = torch.tensor([*wall, (-3, 0, 10), (-3, 1, 10), (3, 0, 10), (-0.7, 0, 2.4)])
    gaussians.log_scales[:] = torch.tensor([0.3] * 18 + [0.07, 0.5, 0.07, 0.017]).log()[:, None]
    gaussians.opacity_logits[:] = 0.8
    t.schedule, t.poses = replace(t.schedule, pinhole=PINHOLE), type(t.poses)(np.tile(np.eye(4), (2, 1, 1)))
    return t


def left_out(t):
    t.population.views.zero_()
    t.teach(0, np.array([0]))
    return set(np.flatnonzero(t.population.views.cpu() == 0))


def test_what_is_far_behind_a_wall_is_left_out_until_the_wall_is_gone(street):
    assert left_out(street) == set()
    assert left_out(street) == {HIDDEN}

    street.population.gaussians.opacity_logits[WALL] = -2.0
    left_out(street)

    assert left_out(street) == set()


@pytest.mark.parametrize("street", ["plain"], indirect=True)
def test_a_view_that_brings_its_horizon_leaves_that_out_from_its_first_step(street):
    left_out(street)
    views = [replace(view, horizon=horizon) for view, horizon in zip(street.views, street.horizons, strict=True)]

    assert left_out(replace(street, views=views)) == {HIDDEN}


def test_the_articles_recipe_takes_no_horizon():
    t, lessons = trainer("article"), []
    t = replace(t, views=[replace(view, horizon=np.ones_like(view.horizon)) for view in t.views])
    take, t.steps.take = t.steps.take, lambda lesson: lessons.append(lesson) or take(lesson)
    t.run(id)

    assert np.isinf(np.concatenate([lesson.horizons for lesson in lessons])).all()
