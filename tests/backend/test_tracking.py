"""One camera track from awkward footage, on synthetic walks whose truth is known."""

import re
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from demo.hazards import Stabilised
from demo.truth import pose_errors, reprojection_errors, tilt_error
from demo.walk import Walk, write_video
from longtake.formats.cameras import CameraTrack
from longtake.formats.splats import Splats
from longtake.job.errors import LongtakeError
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.video.images import read_image

WALK = Walk(320, 180, frames=60, degrees=70)


@pytest.fixture(scope="module")
def pictures():
    return [WALK.image(frame) for frame in range(WALK.frames)]


@pytest.fixture
def solve(tmp_path):
    def run(images, rate=30, **settings):
        chosen = Settings(**{"preset": "draft", "geometry": "sfm", "until": "refine"} | settings)
        job = reconstruct(write_video(tmp_path / "clip.mp4", images, rate), tmp_path / "job", chosen)
        return job.report(), CameraTrack.read(job.root) if chosen.until != "frames" else None

    return run


@dataclass(frozen=True)
class Posed(Walk):
    poses: np.ndarray = None

    @cached_property
    def world_from_camera(self):
        return self.poses


def filmed(poses):
    walk = Posed(320, 180, len(poses), poses=np.array(poses))
    return [walk.image(frame) for frame in range(walk.frames)]


def turned(poses, degrees):
    """About the world's vertical axis."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    return turn @ poses


def on_the_spot(pose, degrees):
    return np.column_stack([turned(pose, degrees)[:, :3], pose[:, 3]])


def test_a_blank_stretch_is_bridged_marked_and_kept_out_of_training(solve, pictures):
    blank, grey = list(range(22, 32)), np.full_like(pictures[0], 128)
    images = [*pictures[:22], *[grey] * 10, *(255 - each for each in pictures[32:])]  # nothing is recognised across it

    report, track = solve(images)

    assert (report["shots"], report["cuts"], np.flatnonzero(~track.solved).tolist()) == (1, [], blank)
    assert not track.keyframe[blank].any()
    assert re.match(r"10 of 60 frames could not be solved \(0.7 to 1.0 s\)", report["warnings"][0])
    assert np.less(pose_errors(track.world_from_camera, WALK.world_from_camera), (2.5, 0.2)).all()


def test_a_turn_on_the_spot_keeps_the_path_whole(solve):
    before = WALK.world_from_camera[:24]
    turn = [on_the_spot(before[-1], degrees) for degrees in np.linspace(4, 100, 25)]
    after = [
        np.column_stack([turn[-1][:, :3], turn[-1][:, 3] + (0.05 * step, 0.08 * step, 0, 0)]) for step in range(1, 21)
    ]
    poses = np.array([*before, *turn, *after])

    report, track = solve(filmed(poses))

    assert report["shots"] == 1
    assert track.solved[:20].all()
    assert track.solved[-15:].all()
    assert "turns on the spot (" in report["warnings"][0]
    assert np.less(pose_errors(track.world_from_camera, poses), (1.5, 0.3)).all()


def test_a_cut_within_one_scene_is_joined_by_overlap(solve, pictures):
    order = [*range(30, 60), *range(30)]
    report, track = solve([pictures[frame] for frame in order])

    assert (report["shots"], report["cuts"], report["warnings"]) == (1, [30], [])
    assert np.less(pose_errors(track.world_from_camera, WALK.world_from_camera[order]), (0.6, 0.03)).all()


def test_a_cut_to_another_scene_makes_another_shot(solve, pictures, longtake, tmp_path):
    images = [*pictures[:30], *(255 - each for each in pictures[30:])]
    report, track = solve(images, until="train", steps=150, max_splats=4000, holdout=4)
    job = tmp_path / "job"

    assert (report["shots"], report["cuts"], track.shot.tolist()) == (2, [30], [0] * 30 + [1] * 30)
    assert "cuts at 1.0 s" in report["warnings"][0]
    assert report["splat_files"] == ["splats.linear.ply", "splats.shot2.linear.ply"]
    assert report["gaussians"] == sum(len(Splats.read(job / name)) for name in report["splat_files"])
    assert (job / "points.shot2.ply").is_file()
    assert tilt_error(track.world_from_camera, WALK.world_from_camera) < 4
    longtake("render", job, "-o", tmp_path / "out", "--frames", 15, 45)
    for frame in (15, 45):
        assert np.abs(read_image(tmp_path / "out" / f"{frame:06d}.png") - images[frame].astype(int)).mean() < 30
    longtake("export", job, "-o", tmp_path / "web.ply", "--blend=linear")
    assert sorted(path.name for path in tmp_path.glob("web*")) == ["web.ply", "web.shot2.ply"]

    solve(images, until="frames", resolution=200)
    assert not list(job.glob("*.ply"))


def test_a_circuit_is_closed(solve):
    start = WALK.world_from_camera[30].copy()
    start[:3, 3] = 0.3, -3.4, 1.9
    poses = np.array([turned(start, degrees) for degrees in np.arange(0, 372, 4)])

    report, track = solve(filmed(poses), stride=1)

    ends = track.world_from_camera[[0, 90], :3, 3]
    assert report["loop_links"] >= 3
    assert np.linalg.norm(ends[0] - ends[1]) < 0.002 * np.ptp(track.world_from_camera[:, 0, 3])
    assert pose_errors(track.world_from_camera, poses)[1] < 0.02


def test_a_stabilised_clip_gets_a_lens_for_each_frame(solve):
    walk = Stabilised(320, 180, frames=60, degrees=70)
    report, track = solve(map(walk.image, range(60)))

    truth = np.array([(each.fx, each.cx, each.cy) for each in map(walk.pinhole_at, range(60))])
    assert report["warnings"] == []
    assert all(np.corrcoef(pair)[0, 1] > 0.8 for pair in zip(track.intrinsics[:, 1:].T, truth.T, strict=True))
    assert reprojection_errors(track, walk).max() < 0.5


def test_a_steady_lens_stays_one_lens(solve, pictures):
    assert not np.ptp(solve(pictures)[1].intrinsics, axis=0).any()


def test_a_camera_that_only_turns_is_told_so_before_anything_is_solved(solve):
    images = filmed([on_the_spot(WALK.world_from_camera[30], degrees) for degrees in range(0, 60, 3)])
    assert re.search(r"turns on the spot \(0.0 to 0.6 s\).*sideways", solve(images, until="frames")[0]["warnings"][0])
    with pytest.raises(LongtakeError, match="No camera path"):
        solve(images)


def test_a_zoom_and_a_rest_are_named_with_their_times(solve, pictures):
    def zoomed(factor):
        return cv2.warpAffine(pictures[19], cv2.getRotationMatrix2D((159.5, 89.5), 0, factor), (320, 180))

    images = [*pictures[:20], *[pictures[19]] * 70, *map(zoomed, np.geomspace(1, 2.5, 40))]
    zoom, rest = solve(images, rate=10, until="frames")[0]["warnings"]

    assert re.match(r"The picture zooms \((9|10)\.\d to 12\.\d s\)", zoom)
    assert re.match(r"The camera is locked off \([12]\.\d to 9\.\d s\)", rest)
