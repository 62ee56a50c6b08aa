"""Whole jobs through the command line, on a synthetic walk whose truth is known."""

import json
import re
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from demo.hazards import exposed
from demo.surfaces import in_true_world, landing_heights
from demo.truth import disturbed, pose_errors, reprojection_errors, tilt_error, write_data_set
from demo.walk import Walk
from longtake.formats.cameras import CameraTrack
from longtake.formats.mesh import Mesh
from longtake.formats.points import Points
from longtake.formats.splats import Splats
from longtake.geometry.result import Depth
from longtake.job import arrays
from longtake.video.images import read_image, write_image

FLAGS = ("--preset=draft", "--holdout=4", "--steps=700", "--max-splats=25000")
STAGES = ["frames", "geometry", "refine", "seed", "train"]


@pytest.fixture(scope="module")
def first_run(longtake, video, tmp_path_factory):
    job = tmp_path_factory.mktemp("first") / "job"
    return job, longtake("reconstruct", video, "-o", job, *FLAGS)


@pytest.fixture
def job(first_run, tmp_path):
    """A finished job, moved to another place."""
    assert first_run[1].exit_code == 0, first_run[1].events[-1]
    return shutil.copytree(first_run[0], tmp_path / "moved")


def report_of(job):
    return json.loads((job / "report.json").read_text())


def psnr(first, second):
    return 10 * np.log10(255**2 / np.mean((first.astype(float) - second) ** 2))


def test_events_tell_the_job_s_story(first_run):
    _, outcome = first_run
    fractions = [event["fraction"] for event in outcome.of("progress")]

    assert [outcome.events[0]["type"], outcome.events[-1]["type"]] == ["hello", "job_finished"]
    assert outcome.stages_run == STAGES
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < 0.9 < fractions[-1] <= 1
    assert all(event["seconds_left"] >= 0 for event in outcome.of("progress") if event["stage"] == "train")


def test_the_report_scores_frames_that_were_held_out(job, walk):
    report = report_of(job)

    assert (report["format_version"], report["engine"], report["frames"], report["shots"]) == (1, "sfm", 48, 1)
    assert 8 < report["keyframes"] == report["keyframes_solved"] < walk.frames
    assert report["holdout_frames"] == np.flatnonzero(CameraTrack.read(job).keyframe)[::4].tolist()
    assert report["holdout_psnr"] > 23
    assert report["holdout_ssim"] > 0.8
    assert report["warnings"] == []
    assert list(report["seconds"]) == STAGES
    assert report["splat_files"] == ["splats.linear.ply"]
    assert Splats.read(job / "splats.linear.ply").harmonics.shape == (report["gaussians"], 16, 3)


def test_the_page_stands_alone_and_keeps_names_as_text(job):
    page = (job / "report.html").read_text()

    assert "&lt;b&gt;café 散歩" in page
    assert "<b>" not in page
    assert len(re.findall('src="data:image/jpeg', page)) == page.count("src=") >= 6
    assert page.count("<svg") == 6
    assert not re.search("href=|url\\(|<script", page)


def test_the_lens_and_every_frame_s_pose_are_recovered(job, walk):
    track = CameraTrack.read(job)
    focal, _, _, distortion = track.lenses[0].params

    assert focal == pytest.approx(walk.pinhole.fx, rel=0.02)
    assert distortion == pytest.approx(walk.distortion, abs=0.02)
    assert track.solved.all()
    assert np.less(pose_errors(track.world_from_camera, walk.world_from_camera), (0.3, 0.02)).all()  # degrees, metres
    assert reprojection_errors(track, walk).max() < 0.5
    np.testing.assert_allclose(track.times, np.arange(48) / 30, atol=1e-6)
    assert track.frame_rate == 30
    assert not np.allclose(track.world_from_camera, track.uncorrected, atol=1e-5)


def test_training_leaves_a_well_solved_camera_as_good_as_it_was(job, walk):
    track = CameraTrack.read(job)
    before, after = (pose_errors(each, walk.world_from_camera) for each in (track.uncorrected, track.world_from_camera))
    assert np.less(after, np.add(before, (0.05, 0.004))).all()


def test_the_trajectory_repeats_the_cameras(job):
    rows, poses = np.loadtxt(job / "trajectory.tum"), CameraTrack.read(job).world_from_camera
    np.testing.assert_equal(rows[:, 0], np.arange(48))
    np.testing.assert_allclose(rows[:, 1:4], poses[:, :3, 3], atol=1e-7)
    np.testing.assert_allclose(Rotation.from_quat(rows[:, 4:]).as_matrix(), poses[:, :3, :3], atol=1e-7)


def test_the_world_stands_upright_on_the_ground(job, walk):
    poses, points = CameraTrack.read(job).world_from_camera, Points.read(job / "points.ply")

    assert tilt_error(poses, walk.world_from_camera) < 2
    assert poses[:, 2, 3].mean() == pytest.approx(1.5, abs=0.15)
    assert "1.5 m above the ground" in report_of(job)["scale"][0]
    assert abs(np.quantile(points.positions[:, 2], 0.1)) < 0.2 * poses[:, 2, 3].mean()
    assert 0 < points.confidence.min() < points.confidence.max() < 1


def test_frames_are_undistorted_and_depth_is_true_to_scale(job, walk):
    track, depth = CameraTrack.read(job), arrays.load(job / "refine" / "depth.npz", Depth)
    frame, true = int(np.flatnonzero(track.keyframe)[3]), walk.pinhole
    ideal = Walk(walk.width, walk.height, walk.frames, walk.degrees, distortion=0)
    zoom = track.lenses[0].params[0] / track.pinhole.fx

    def seen_at(pixels):
        return ideal.look(frame, (pixels - (true.cx, true.cy)) * zoom + (true.cx, true.cy))

    grid = np.stack(np.meshgrid(np.arange(320), np.arange(180)), axis=-1).reshape(-1, 2)
    expected = np.mean([seen_at(grid + corner)[0] for corner in ((0.25, 0.25), (0.75, 0.75))], axis=0)
    assert psnr(read_image(job / "seed" / f"{frame:06d}.jpg").reshape(-1, 3), 255 * expected) > 25
    ratios = depth.depth[depth.rows(frame)] / seen_at(depth.pixel[depth.rows(frame)])[1]
    assert np.median(np.abs(ratios / np.median(ratios) - 1)) < 0.02


def test_a_moved_job_with_a_copied_video_runs_nothing_again(longtake, job, video, tmp_path):
    (job / "splats.linear.ply").unlink()
    copy = shutil.copyfile(video, tmp_path / video.name)

    outcome = longtake("reconstruct", "-o", "moved", *FLAGS, "--device=cpu", "--", copy.name, cwd=tmp_path)

    assert (outcome.exit_code, outcome.stages_run) == (0, [])
    assert (job / "splats.linear.ply").exists()


def test_a_training_setting_trains_again_without_solving(longtake, job, video):
    outcome = longtake("reconstruct", video, "-o", job, "--preset=draft", "--steps=30", "--blend=srgb")

    assert outcome.stages_run == ["train"]
    assert [path.name for path in job.glob("splats.*")] == report_of(job)["splat_files"] == ["splats.srgb.ply"]
    assert "holdout_psnr" not in report_of(job)


def test_an_earlier_stage_outdates_the_later_ones(longtake, job, video):
    outcome = longtake("reconstruct", video, "-o", job, *FLAGS, "--resolution=200", "--until=frames")

    assert outcome.stages_run == list(report_of(job)["seconds"]) == ["frames"]
    assert report_of(job)["training_size"] == [200, 112]
    assert not [*job.glob("*.ply"), *job.glob("cameras.json")]


def test_render_draws_what_the_report_scored(longtake, job, tmp_path):
    frame = report_of(job)["holdout_frames"][1]
    scores = json.loads((job / "train" / "history.json").read_text())["scores"]

    assert longtake("render", job, "-o", tmp_path / "out", "--frames", frame).exit_code == 0
    rendered, photo = read_image(tmp_path / "out" / f"{frame:06d}.png"), read_image(job / "seed" / f"{frame:06d}.jpg")
    rendered = exposed(rendered, CameraTrack.read(job).exposure[frame])
    assert psnr(rendered, photo) == pytest.approx(scores[1]["psnr"], abs=0.5)  # scoring also fits the pose
    assert longtake("render", job, "-o", tmp_path / "out", "--frames", 48).exit_code == 2


def test_export_refits_splats_for_viewers_that_blend_in_srgb(longtake, job, tmp_path):
    def render(name):
        longtake("render", job, "-o", tmp_path / name, "--frames", 21)
        return read_image(tmp_path / name / "000021.png")

    assert longtake("export", job, "-o", tmp_path / "web.ply").exit_code == 0
    original = render("original")
    (job / "report.json").write_text(json.dumps(report_of(job) | {"blend": "srgb"}))
    misread = render("misread")
    shutil.copyfile(tmp_path / "web.ply", job / "splats.linear.ply")
    assert psnr(render("refitted"), original) > max(psnr(misread, original) + 5, 32)


def test_things_dropped_on_the_proxy_mesh_land_on_the_true_ground(longtake, job, walk, tmp_path):
    assert longtake("export", job, "--as=mesh", "-o", tmp_path / "mesh.ply").exit_code == 0

    poses = CameraTrack.read(job).world_from_camera
    heights = landing_heights(in_true_world(Mesh.read(tmp_path / "mesh.ply"), poses, walk.world_from_camera), walk)
    assert np.isfinite(heights).mean() > 0.8
    assert np.nanmedian(np.abs(heights)) < 0.1  # of which half is the solve's, at this size


def test_training_removes_most_of_a_pose_error(longtake, tmp_path):
    walk = Walk(256, 144, frames=16, degrees=50)
    data_set = write_data_set(tmp_path / "input", walk, disturbed(walk, degrees=0.5, share_of_depth=0.01))

    longtake("reconstruct", data_set, "-o", tmp_path / "job", "--preset=draft", "--steps=1000", "--max-splats=20000")

    track = CameraTrack.read(tmp_path / "job")
    before, after = (pose_errors(each, walk.world_from_camera) for each in (track.uncorrected, track.world_from_camera))
    assert report_of(tmp_path / "job")["engine"] == "colmap"
    assert before[0] == pytest.approx(0.5, abs=0.05)
    assert np.less(after, 0.3 * np.array(before)).all()


def test_the_article_preset_runs_on_a_folder_of_images_and_warns_of_the_wait(longtake, walk, tmp_path):
    (tmp_path / "stills").mkdir()
    for frame in range(0, 48, 5):
        write_image(tmp_path / "stills" / f"IMG_{frame}.png", walk.image(frame))

    flags = "--preset=article", "--steps=150", "--max-splats=5000", "--device=cpu"
    outcome = longtake("reconstruct", tmp_path / "stills", "-o", tmp_path / "job", *flags)

    report = report_of(tmp_path / "job")
    assert (report["frames"], report["splat_files"]) == (10, ["splats.srgb.ply"])
    assert report["keyframes_solved"] == report["keyframes"] >= 8
    assert re.search("will take about .* draft", outcome.of("notice")[0]["message"])


def test_keyframes_off_the_path_are_named_with_their_times(longtake, walk, tmp_path):
    (tmp_path / "stills").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (180, 320, 3), np.uint8)
    for index in range(12):
        write_image(tmp_path / "stills" / f"{index}.png", noise if index == 11 else walk.image(4 * index))

    longtake("reconstruct", tmp_path / "stills", "-o", tmp_path / "job", "--preset=draft", "--until=refine")

    (warning,) = report_of(tmp_path / "job")["warnings"]
    assert re.match(r"1 of 12 frames could not be solved \(0.5 to 0.5 s\)", warning)
    assert not CameraTrack.read(tmp_path / "job").solved[11]
