"""Bad input, cancelling and crashes: a sentence, the right exit code, and nothing lost."""

import json
import os
import signal
import subprocess
import sys
import time
import wave
from pathlib import Path

import numpy as np
import pytest

from demo.truth import write_data_set
from demo.walk import Walk, write_video
from longtake.job.events import StageStarted
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.video.images import write_image
from longtake.worker import Workers

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")


def write_sound(path):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))


def only_failure(outcome, exit_code=2):
    (failure,) = outcome.of("failed")
    assert outcome.exit_code == failure["exit_code"] == exit_code
    assert failure["message"].endswith(".")
    assert "\n" not in failure["message"]
    return failure["message"]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.mp4", lambda path: None, "does not exist"),
        ("empty.mp4", Path.touch, "is empty"),
        ("text.mp4", lambda path: path.write_text("Dear diary\n" * 99), "not a video"),
        ("notes.txt", lambda path: path.write_text("Dear diary\n" * 999), "not a video"),
        ("noise.mov", lambda path: path.write_bytes(np.random.default_rng(0).bytes(50_000)), "not a video"),
        ("sound.wav", write_sound, "no video track"),
        ("photo.png", lambda path: write_image(path, np.zeros((64, 64, 3), np.uint8)), "single picture"),
        ("folder", Path.mkdir, "holds no"),
    ],
)
def test_what_is_not_a_video_is_refused_before_anything_is_written(longtake, tmp_path, name, make, cause):
    make(tmp_path / name)
    message = only_failure(longtake("reconstruct", tmp_path / name, "-o", tmp_path / "job"))

    assert cause in message
    assert name in message
    assert not (tmp_path / "job").exists()


def test_a_locked_off_camera_is_told_to_move(longtake, walk, tmp_path):
    video = write_video(tmp_path / "tripod.mp4", [walk.image(0)] * 20)
    assert "hardly moves" in only_failure(longtake("reconstruct", video, "-o", tmp_path / "job"))


def test_pictures_with_nothing_in_common_find_no_path(longtake, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (6, 18, 32, 3), np.uint8).repeat(10, 1).repeat(10, 2)
    video = write_video(tmp_path / "noise.mp4", noise)
    assert "No camera path" in only_failure(longtake("reconstruct", video, "-o", tmp_path / "job", "--until=refine"))


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--holdout=1", "--holdout must be at least 2"),
        ("--geometry=loger", "LoGeR has no checkpoint"),
        ("--checkpoint=gone.pt", "'gone.pt' is not a file"),
        ("--overlap=0", "no shared frames"),
        ("--window=12", "overlap (12) must be below the window (12)"),
        ("--stride=50", "stride of 50 leaves too few"),
    ],
)
def test_bad_settings_are_named(longtake, video, tmp_path, flag, cause):
    assert cause in only_failure(longtake("reconstruct", video, "-o", tmp_path / "job", flag))


def test_a_missing_gpu_is_named_before_the_long_stages(longtake, video, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    outcome = longtake("reconstruct", video, "-o", tmp_path / "job", "--device=cuda")
    assert "no NVIDIA card" in only_failure(outcome)
    assert outcome.stages_run == ["frames"]


def test_a_damaged_colmap_model_is_named(longtake, tmp_path):
    walk = Walk(64, 36, frames=3)
    data_set = write_data_set(tmp_path / "input", walk, walk.world_from_camera)
    (data_set / "sparse" / "0" / "images.txt").unlink()
    assert "COLMAP model" in only_failure(longtake("reconstruct", data_set, "-o", tmp_path / "job", "--until=refine"))


def test_someone_else_s_folder_is_left_alone(longtake, video, tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "thesis.txt").write_text("years of work")
    assert "holds other files" in only_failure(longtake("reconstruct", video, "-o", tmp_path))
    assert [path.name for path in tmp_path.rglob("*")] == ["frames", "thesis.txt"]


def test_a_job_from_a_newer_version_is_left_alone(longtake, video, tmp_path):
    (tmp_path / "job.json").write_text('{"format_version": 99}')
    assert "newer" in only_failure(longtake("reconstruct", video, "-o", tmp_path))


def test_a_batch_goes_on_after_a_bad_input(longtake, video, tmp_path):
    outcome = longtake("reconstruct", tmp_path / "gone.mp4", video, "-o", tmp_path / "out", "--until=frames")
    assert "gone.mp4" in only_failure(outcome)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [video.stem]
    assert outcome.events[-1]["done"] == [str(video)]
    assert list(outcome.events[-1]["failed"]) == [str(tmp_path / "gone.mp4")]


@pytest.fixture
def solving(video, tmp_path):
    """A job caught in its geometry stage: the command's process, and the id of the worker under it."""
    line = [sys.executable, "-m", "longtake", "reconstruct", video, "-o", tmp_path, "--until=geometry", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "Finding features" in line)
        worker = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        yield process, worker
        process.kill()


def has_ended(pid):
    """A process that has ended is gone, or is waiting to be collected."""
    for _ in range(200):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_job_resumes_after_its_last_finished_stage(longtake, solving, video, tmp_path, number):
    process, worker = solving
    process.send_signal(number)

    assert json.loads(process.stdout.readlines()[-1]) == {"type": "cancelled"}
    assert process.wait() == 130
    assert has_ended(worker)
    assert longtake("reconstruct", video, "-o", tmp_path, "--until=geometry").stages_run == ["geometry"]


@linux_only
def test_killing_the_command_leaves_no_worker(solving, tmp_path):
    process, worker = solving
    process.kill()
    assert has_ended(worker)
    assert not list((tmp_path / "geometry.partial").glob("*.npz"))


@linux_only
def test_a_worker_that_dies_is_reported(solving):
    process, worker = solving
    os.kill(worker, signal.SIGKILL)
    assert "The geometry stage stopped: the system ended it" in process.stdout.readlines()[-1]
    assert process.wait() == 1


def test_a_worker_that_dies_while_it_waits_is_replaced(video, tmp_path):
    def kill(event):
        if event == StageStarted("frames"):
            workers._children["geometry"].kill()

    job = reconstruct(video, tmp_path, Settings("draft", "sfm", until="geometry"), kill, runner=(workers := Workers()))
    assert job.report()["keyframes_solved"] > 3


@linux_only
def test_two_commands_cannot_share_a_job(longtake, solving, video, tmp_path):
    os.kill(solving[0].pid, signal.SIGSTOP)
    assert "Another Longtake" in only_failure(longtake("reconstruct", video, "-o", tmp_path))
