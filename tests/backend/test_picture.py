"""A clean picture from footage whose exposure swings and in which people walk."""

import numpy as np
import pytest

from demo.hazards import exposed, swing, with_figures
from demo.walk import Walk, write_video
from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.formats.points import Points
from longtake.job.errors import InputError, LongtakeError
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.splats.samples import Samples
from longtake.video.images import read_image, write_image
from longtake.video.masks import Masks

WALK = Walk(256, 144, frames=32, degrees=70, distortion=0)


@pytest.fixture(scope="module")
def pictures():
    return [WALK.image(frame) for frame in range(WALK.frames)]


@pytest.fixture
def train(tmp_path):
    def run(images, **settings):
        chosen = Settings(
            **{"preset": "draft", "stride": 1, "holdout": 8, "steps": 600, "max_splats": 12_000} | settings
        )
        return reconstruct(write_video(tmp_path / "clip.mp4", images), tmp_path / "job", chosen)

    return run


def crowded(pictures, count):
    """Held-out frames stay empty, so that a ghost lowers their score."""
    return [with_figures(each, WALK, frame, count * (frame % 8 > 0)) for frame, each in enumerate(pictures)]


def test_an_exposure_swing_is_measured_and_leaves_no_tint(train, pictures, longtake, tmp_path):
    truth = np.array([swing(frame, WALK.frames) for frame in range(WALK.frames)])
    job = train(map(exposed, pictures, truth))
    longtake("render", job.root, "-o", tmp_path / "out", "--frames", 4)  # the brightest

    assert job.report()["holdout_psnr"] > 26
    np.testing.assert_allclose(CameraTrack.read(job.root).exposure, truth, atol=0.12)
    np.testing.assert_allclose(
        read_image(tmp_path / "out" / "000004.png").mean((0, 1)), pictures[4].mean((0, 1)), atol=4
    )


def test_a_passer_by_leaves_no_ghost(train, pictures):
    assert train(image for image, _ in crowded(pictures, 1)).report()["holdout_psnr"] > 26


def test_masked_people_reach_neither_the_points_nor_the_splats(train, pictures, tmp_path):
    images, covered = zip(*crowded(pictures, 3), strict=True)
    (tmp_path / "masks").mkdir()
    for frame, is_covered in enumerate(covered):
        write_image(tmp_path / "masks" / f"{frame + 1}.png", np.dstack([np.uint8(255) * ~is_covered] * 3))

    job = train(images, masks=str(tmp_path / "masks"))

    red, green, blue = Points.read(job.root / "points.ply").colors.T
    assert job.report()["holdout_psnr"] > 25
    assert np.mean((red > 160) & (green > 180) & (blue < 95)) < 0.002  # the yellow coat

    (tmp_path / "masks" / "32.png").unlink()
    with pytest.raises(LongtakeError, match="has 31 masks"):
        train(images, masks=str(tmp_path / "masks"))
    assert job.report()["gaussians"]


@pytest.mark.parametrize("kind", ["grey", "labels", "deep", "alpha"])
def test_masks_are_read_as_people_save_them(tmp_path, kind):
    import cv2

    keep = np.ones((18, 32), np.uint8)
    keep[:, :8] = 0
    saved = {"grey": 255 * keep, "labels": keep, "deep": 65535 * keep.astype(np.uint16)}
    cv2.imwrite(tmp_path / "all.tif", saved.get(kind, np.dstack([0 * keep] * 3 + [255 * keep])))

    np.testing.assert_equal(Masks.at(tmp_path).of(7, (16, 9)) > 0, keep[::2, ::2] > 0)
    with pytest.raises(InputError, match="not the shape"):
        Masks.at(tmp_path).of(0, (9, 16))


def test_points_follow_their_corrected_cameras():
    random, pinhole = np.random.default_rng(0), Pinhole(2, 2, 1, 1, 0, 0)
    points, before = random.uniform((-2, -2, 4), (2, 2, 8), (200, 3)), np.tile(np.eye(4), (4, 1, 1))
    before[:, 0, 3] = -1.5, -0.5, 0.5, 1.5
    after = before.copy()
    after[:, 0, 3] *= 1.01  # the rays then meet a hundredth further off
    seen = (points - before[:, None, :3, 3]).reshape(-1, 3)

    moved = Samples(np.arange(4).repeat(200), pinhole.project(seen), seen).carry(points, before, after)

    assert np.median(np.linalg.norm(moved - 1.01 * points, axis=1)) < 0.005
