"""From a simulated prediction to cameras and points, on the synthetic walk."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from demo.prior import FLAWLESS, Flaws, plant_prior, simulated_windows
from demo.truth import pose_errors
from demo.walk import Walk, write_video
from longtake.formats.cameras import CameraTrack
from longtake.formats.points import Points
from longtake.geometry.prior.fuse import Cloud
from longtake.geometry.prior.maps import DepthMap
from longtake.geometry.prior.reading import fit_lens
from longtake.geometry.result import Depth, Geometry
from longtake.geometry.similarity import Similarity
from longtake.job import arrays
from longtake.job.recipe import LogerRecipe, recipe_for
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct

WALK = Walk(400, 224, frames=40, degrees=100)
TRUTH = WALK.world_from_camera


@pytest.fixture(scope="module")
def pictures():
    return [WALK.image(frame) for frame in range(WALK.frames)]


@pytest.fixture
def solve(pictures, tmp_path):
    def run(flaws, blank=(), spoil=None, spoiled=1, **settings):
        """`spoil` changes the window numbered `spoiled` in place."""
        grey = np.full_like(pictures[0], 128)
        video = write_video(tmp_path / "walk.mp4", (grey if i in blank else each for i, each in enumerate(pictures)))
        (tmp_path / "unread.pt").touch()
        loger = {"geometry": "loger", "checkpoint": str(tmp_path / "unread.pt"), "window": 16, "overlap": 4}
        chosen = Settings(**{"preset": "draft", "stride": 1, "until": "refine"} | loger | settings)
        job = reconstruct(video, tmp_path / "job", replace(chosen, until="frames"))
        store = plant_prior(job, WALK, recipe_for(chosen).geometry.loger, flaws)
        if spoil:
            spoil(window := list(store.windows())[spoiled])
            store.write(spoiled, window)
        return reconstruct(video, job.root, chosen)

    return run


def path_error(job):
    return pose_errors(CameraTrack.read(job.root).world_from_camera, TRUTH)[1]


def prior_error(job):
    return pose_errors(Geometry.read(job.folder("geometry")).views.world_from_camera, TRUTH)[1]


def truth_from(track):
    spreads = [np.std(poses[:, :3, 3] - poses[:, :3, 3].mean(0)) for poses in (TRUTH, track.world_from_camera)]
    return Similarity.fit(track.world_from_camera, TRUTH, spreads[0] / spreads[1])


def depth_errors(job):
    """For each keyframe, the median relative error of its depth samples."""
    track, depth = CameraTrack.read(job.root), arrays.load(job.folder("refine") / "depth.npz", Depth)
    ideal, p, scale = replace(WALK, distortion=0), track.pinhole, truth_from(track).scale
    pixels = (depth.pixel - (p.cx, p.cy)) / p.fx * ideal.pinhole.fx + (ideal.pinhole.cx, ideal.pinhole.cy)
    rows = {frame: depth.rows(frame) for frame in range(WALK.frames)}
    return np.array([np.median(scale * depth.depth[r] / ideal.look(f, pixels[r])[1]) - 1 for f, r in rows.items()])


def test_a_drifting_prior_is_adjusted_fused_and_trained(solve):
    job = solve(replace(Flaws(), depth=0.03), until="train", holdout=8, steps=500, max_splats=20_000)
    report, track, points = job.report(), CameraTrack.read(job.root), Points.read(job.root / "points.ply")

    assert (report["engine"], report["keyframes_solved"], report["warnings"]) == ("loger", 40, [])
    assert pose_errors(track.uncorrected, TRUTH)[1] < min(prior_error(job) / 4, 0.01)
    assert track.lenses[0].params[0] == pytest.approx(WALK.pinhole.fx, rel=0.01)  # from 3% out
    assert 0.01 < report["prior_drift"] < 0.2
    assert 0.1 < report["prior_jitter"] < 1
    assert report["holdout_psnr"] > 23

    assert np.abs(depth_errors(job)).mean() < 0.012  # from 0.03 and the drift
    assert 50_000 < len(points) < 40 * 476 * 266 / 10
    colors, depth, rays = WALK.look(20, np.random.default_rng(0).random((500, 2)) * (400, 224))
    solid = np.isfinite(depth)
    cloud = truth_from(track).points(points.positions)
    distances, nearest = KDTree(cloud).query(TRUTH[20, :3, 3] + rays[solid] * depth[solid, None])
    assert np.median(distances) < 0.04
    assert np.median(np.abs(points.colors[nearest] / 255 - colors[solid])) < 0.06
    assert np.mean(cloud[:, 2] > 6.5) < 1e-3  # the sky, which is above every wall, left no points


def test_the_prior_s_motion_carries_the_camera_past_a_blank_stretch(solve):
    job = solve(Flaws(), blank=range(8, 33))

    assert job.report()["keyframes_solved"] == 40
    assert path_error(job) < 1.2 * prior_error(job)
    assert np.abs(depth_errors(job)).max() < 0.08
    assert pose_errors(CameraTrack.read(job.root).world_from_camera[33:], TRUTH[33:])[1] < 0.01
    assert "too few features" in job.report()["warnings"][0]


def test_footage_without_features_keeps_the_prior_and_says_so(solve):
    job = solve(FLAWLESS, blank=range(40))
    assert path_error(job) < 1e-3
    assert "too few features to check 100%" in job.report()["warnings"][0]


def test_the_article_preset_takes_the_prior_as_it_is(solve):
    job = solve(Flaws(), preset="article")
    assert path_error(job) == pytest.approx(prior_error(job), rel=1e-3)


def reverse(window):
    window.camera_poses[:] = window.camera_poses[::-1].copy()


def lose_a_pose(window):
    window.camera_poses[8] = np.nan


@pytest.mark.parametrize(("spoil", "cause"), [(reverse, r"contradict its motion (0."), (lose_a_pose, "not finite")])
def test_one_wrong_window_hands_the_job_to_sfm(solve, spoil, cause):
    job = solve(Flaws(), spoil=spoil, stride=1)
    assert job.report()["engine"] == "sfm"
    assert cause in job.report()["warnings"][0]
    assert path_error(job) < 0.02


def test_right_cameras_with_wrong_depth_are_rejected(solve):
    def flatten(window):
        window.local_points[:] /= 5

    job = solve(FLAWLESS, spoil=flatten, stride=2, window=24, spoiled=0)
    assert "contradict its" in job.report()["engine_reason"]


@pytest.mark.parametrize("degrees", [10, 170])
def test_one_wrong_frame_is_mended_or_left_out(solve, degrees):
    def turn(window):
        window.camera_poses[8, :3, :3] @= Rotation.from_euler("y", degrees, degrees=True).as_matrix()

    job = solve(Flaws(), spoil=turn)
    report = job.report()
    assert (report["engine"], report["keyframes_solved"]) == ("loger", 40 if degrees == 10 else 39)
    assert report["frames_solved"] == 40  # a keyframe that is left out is solved like any frame between two others
    assert path_error(job) < 0.02


def test_the_lens_is_recovered_from_rays_with_outliers():
    (window,) = simulated_windows(WALK, [0], LogerRecipe(), FLAWLESS)
    points, random = window.local_points[0], np.random.default_rng(0)
    points[:60] = random.normal(size=points[:60].shape)
    points[100] = np.inf
    focal, distortion = fit_lens(points, np.ones(points.shape[:2]), (400, 224))
    assert focal == pytest.approx(WALK.pinhole.fx, rel=2e-3)
    assert distortion == pytest.approx(WALK.distortion, abs=5e-3)


@pytest.mark.parametrize("level", [1.0, 0.01])
def test_maps_lose_their_edges_and_doubts_but_keep_a_floor_seen_at_a_slant(level):
    depth = np.tile(1 / np.linspace(0.02, 1, 56)[:, None], 56)  # a floor, out to fifty times its nearest
    depth[:, 41:], depth[:, 40] = 0.5, 0.75  # a post, and the smear beside it
    depth[30, 10] = np.nan
    probability = np.full(depth.shape, level)
    probability[48:] *= 0.5

    kept = DepthMap.filtered(depth, probability).confidence > 0

    assert kept[2:14, :19].all()
    assert kept[:24, 22:].all()
    assert not kept[:, 20].any()
    assert not kept[15, 5]
    assert not kept[24:].any()


def test_the_cloud_grows_with_the_surface_and_never_past_its_limit():
    random, roomy, tight = np.random.default_rng(0), Cloud(most=50_000), Cloud(most=1_000)
    for _ in range(50):
        wall = random.random((5_000, 3)) * (1, 1, 0)
        for cloud in (roomy, tight):
            cloud.add(wall, np.full((5_000, 3), 200), np.full(5_000, 1 / 64), np.full(5_000, 0.5))

    assert len(roomy.points()) == 64**2
    assert 200 < len(tight.points()) <= 1_000
    np.testing.assert_equal(tight.points().colors, 200)
    np.testing.assert_allclose(tight.points().confidence, 0.5)
