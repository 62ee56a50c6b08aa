"""The parts of the camera solver, each on made-up data."""

import cv2
import numpy as np
import pycolmap
import pytest
from scipy.spatial.transform import Rotation

from longtake.formats.cameras import Lens
from longtake.geometry.adjust import FINE, ROUGH, bundle_adjust, with_points
from longtake.geometry.averaging import Readings, offsets, places
from longtake.geometry.edges import Edge
from longtake.geometry.interpolate import values_at
from longtake.geometry.loops import credible
from longtake.geometry.pinning import Pinner
from longtake.geometry.result import Tracks, Views
from longtake.geometry.start import Start


def test_offsets_are_recovered_along_a_chain_despite_outliers():
    random = np.random.default_rng(0)
    truth, levels = random.normal(size=30), random.normal(size=3000)
    item = np.arange(3000).repeat(3)
    observer = random.integers(28, size=3000).repeat(3) + np.tile([0, 1, 2], 3000)
    values = truth[observer] + levels[item] + np.where(random.random(9000) < 0.05, 3, random.normal(0, 0.01, 9000))
    halves = [Readings(observer[rows], item[:4500], values[rows], np.full(4500, 0.01)) for rows in np.s_[:4500, 4500:]]

    found = offsets(halves, np.zeros(30), pull=1e-3)

    np.testing.assert_allclose(found, truth - truth.mean(), atol=0.02)


def test_places_ignore_a_wrong_step():
    truth = np.random.default_rng(0).normal(size=(20, 3))
    pairs = np.array([(first, first + step) for step in (1, 2, 3) for first in range(20 - step)])
    steps = truth[pairs[:, 1]] - truth[pairs[:, 0]]
    steps[7] += 5

    found = places(pairs, steps, np.full(len(pairs), 0.01), 20)

    np.testing.assert_allclose(found - found[0], truth - truth[0], atol=0.01)


def street_with_shrinking_scale():
    random, count, lens = np.random.default_rng(0), 800, Lens("SIMPLE_RADIAL", 640, 480, [500.0, 320, 240, 0])
    first = np.arange(-7, count).repeat(8)  # of the 8 views that see each point, as the camera passes a street
    points = random.uniform((2, -2, 5), (5, 2, 9), (len(first), 3)) + np.outer(first, (0.5, 0, 0)) - (1.75, 0, 0)
    view, point = np.nonzero(np.abs(np.arange(count)[:, None] - first - 3.5) < 4)
    seen = points[point] - np.outer(view, (0.5, 0, 0))
    pixels = 500 * seen[:, :2] / seen[:, 2:] + random.normal((320, 240), 0.15, (len(view), 2))
    tracks, _ = Tracks(view, point, pixels).where(view >= 0)
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, 0, 3] = np.cumsum(np.geomspace(0.5, 0.4, count))
    return with_points([lens], Views.of(np.arange(count), poses), tracks, np.zeros_like(points), 1.0, ROUGH)


def test_points_are_the_same_in_pieces_of_any_size(monkeypatch):
    whole = street_with_shrinking_scale()
    monkeypatch.setattr("longtake.geometry.result._PIECE", 333)

    pieced = street_with_shrinking_scale()

    assert len(whole.points) > 10 * 333
    for part in ("points", "tracks", "depth"):
        np.testing.assert_equal(vars(getattr(pieced, part)), vars(getattr(whole, part)))


def test_adjustment_evens_out_a_scale_that_shrinks_along_a_walk():
    path = bundle_adjust(street_with_shrinking_scale(), 1.0, FINE).views.world_from_camera[:, :3, 3]

    assert np.linalg.norm(path[-1] - path[-21]) == pytest.approx(np.linalg.norm(path[20] - path[0]), rel=0.02)


def link(degrees=0.0, matches=100):
    """Two views from nearly one place, the second turned."""
    turn = pycolmap.Rotation3d(Rotation.from_euler("y", degrees, degrees=True).as_matrix())
    return Edge(pycolmap.Rigid3d(turn, [1.0, 0, 0]), np.zeros((matches, 2)), np.full((matches, 2), 20.0), None)


def walk_through(positions, fragment=0, scales=1.0):
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, 2, 3] = positions
    return Start(poses, np.zeros(len(poses), int) + fragment, np.full(len(poses), 4.0) * scales)


@pytest.mark.parametrize("last_scale", [1.0, 0.15])
def test_a_corridor_that_repeats_closes_no_loop_but_a_return_does(last_scale):
    scales = np.geomspace(1, last_scale, 60)
    there_and_back = walk_through(np.cumsum(scales * np.repeat([1, -1], 30)), scales=scales)
    found = {(0, 20): link(), (0, 59): link(), (1, 59): link(degrees=180)}  # the last is a symmetric floor
    assert list(credible(found, there_and_back)) == [(0, 59)]


@pytest.mark.parametrize(("matches", "expected"), [(40, [(0, 10), (1, 11)]), (26, [])])
def test_links_across_a_break_must_agree_and_be_enough(matches, expected):
    found = {(0, 10): link(30, matches), (1, 11): link(31, matches), (2, 12): link(120, 50)}
    assert list(credible(found, walk_through(range(20), np.arange(20) // 10))) == expected


def test_pins_undo_the_slide_of_a_trail_and_give_way_to_an_occluder():
    random = np.random.default_rng(0)
    texture = cv2.resize(random.integers(0, 256, (50, 50), np.uint8), (200, 200), interpolation=cv2.INTER_CUBIC)
    corners, pinner = random.uniform(60, 140, (100, 2)), Pinner()
    for step in range(6):
        warp = cv2.getRotationMatrix2D((100, 100), 2 * step, 1 + 0.03 * step)
        truth, picture = (corners - 0.5) @ warp[:, :2].T + warp[:, 2] + 0.5, cv2.warpAffine(texture, warp, (200, 200))
        if step == 5:
            picture[:, :80] = texture[::-1, :80]
        pinned, ages = pinner.advance(picture // (1 + step % 2), np.arange(100), truth + 0.4 * step)

    is_clear = truth[:, 0] > 90
    assert (ages[is_clear] == 5).all()
    assert (ages[truth[:, 0] < 75] == 0).all()
    assert np.median(np.linalg.norm(pinned - truth, axis=1)[is_clear]) < 0.1


def test_nothing_is_interpolated_across_a_cut():
    values = values_at(np.arange(8.0), [3, 7], np.array([0, 1, 4, 6]), np.array([[0.0], [1], [10], [12]]))
    np.testing.assert_allclose(values[:, 0], [0, 1, 1, 10, 10, 11, 12, 12])
