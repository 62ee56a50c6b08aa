"""Training that is killed, stopped or left without a disk goes on from where it was."""

import json
import shutil
import subprocess
import sys
from collections import namedtuple
from contextlib import contextmanager

import numpy as np
import pytest

from longtake import disk
from longtake.formats.cameras import CameraTrack
from longtake.formats.splats import count_in
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.ledger import Part
from longtake.job.recipe import recipe_for
from longtake.job.settings import Settings
from longtake.job.task import Task
from longtake.pipeline import reconstruct
from longtake.splats.checkpoint import Checkpoint
from longtake.splats.shot import Shot
from toy_scene import trainer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and limits")

FLAGS = ("--preset=draft", "--holdout=4", "--steps=400", "--max-splats=5000", "--device=cpu")
SAVING_OFTEN = """
import resource, sys
from dataclasses import replace
from longtake.cli import main
from longtake.job.recipe import PRESETS
PRESETS["draft"] = replace(PRESETS["draft"], train=replace(PRESETS["draft"].train, checkpoint_seconds=0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(main(sys.argv[2:]))
"""


@contextmanager
def running(data_set, job, *flags, largest_file=2**40):
    line = [sys.executable, "-c", SAVING_OFTEN, str(largest_file), "reconstruct", data_set, "-o", job, "--json"]
    with subprocess.Popen([*line, *FLAGS, *flags], stdout=subprocess.PIPE, text=True) as process:
        yield process, map(json.loads, process.stdout)
        process.kill()


def until_saved(events, job, steps, part="train.0.0"):
    """Follow the events until a checkpoint has taken so many steps."""
    path = job / "train.progress" / f"{part}.checkpoint"
    next(each for each in events if path.exists() and len(np.load(path)["history"]) >= steps)
    return path


def report_of(job):
    return json.loads((job / "report.json").read_text())


def curves_of(job):
    return json.loads((job / "train" / "history.json").read_text())["curves"]


def test_a_killed_job_keeps_the_steps_that_it_had_saved(longtake, data_set, tmp_path):
    with running(data_set, tmp_path) as (_, events):
        path = until_saved(events, tmp_path, 100)
    saved = dict(np.load(path))
    saved["history"][:, 1] = 7  # a mark that steps taken again would not have
    with path.open("wb") as file:
        np.savez(file, **saved)

    outcome = longtake("reconstruct", data_set, "-o", tmp_path, *FLAGS)

    assert (outcome.exit_code, outcome.stages_run) == (0, ["train"])
    assert "goes on from where it was left" in outcome.of("notice")[0]["message"]
    assert curves_of(tmp_path)["l1"].count(7) == len(saved["history"]) // 4
    assert report_of(tmp_path)["steps"] == 400
    assert report_of(tmp_path)["holdout_psnr"] > 20


def test_stopping_keeps_a_whole_scene_and_the_same_command_finishes_it(longtake, data_set, tmp_path):
    with running(data_set, tmp_path, "--blocks=3") as (process, events):
        until_saved(events, tmp_path, 1, "train.0.1")
        assert longtake("stop", tmp_path).exit_code == 0
        assert (list(events)[-1]["type"], process.wait()) == ("job_finished", 0)
    stopped = report_of(tmp_path)

    assert stopped["stopped"]
    assert "stopped before its end" in stopped["warnings"][-1]
    assert all(count_in(tmp_path / name) for name in stopped["splat_files"])
    assert "No Longtake is working" in longtake("stop", tmp_path).events[-1]["message"]
    outcome = longtake("reconstruct", data_set, "-o", tmp_path, *FLAGS, "--blocks=3")
    assert not any("block 1 of" in each["activity"] for each in outcome.of("progress"))
    assert (report_of(tmp_path)["stopped"], report_of(tmp_path)["warnings"]) == (False, [])
    assert report_of(tmp_path)["holdout_psnr"] > stopped["holdout_psnr"] + 1


def test_each_part_hands_its_horizons_on_and_a_job_without_them_goes_on_too(longtake, data_set, tmp_path):
    with running(data_set, tmp_path, "--blocks=2") as (_, events):
        until_saved(events, tmp_path, 1, "train.0.1")
    task = Task("train", data_set, job := Job(tmp_path), recipe_for(Settings("draft", holdout=4)), "cpu", id)
    shot = Shot(task, CameraTrack.read(job.folder("refine")), 0)
    surveyed, trained = (
        np.array([view.horizon for view in shot.views(np.arange(len(shot.frames)), 0, *kinds)])
        for kinds in (["survey"], ["survey", "train"])
    )

    assert np.isfinite(surveyed).any((1, 2)).all()
    assert np.array_equal((trained != surveyed).any((1, 2)), shot.partition.is_home(0) & ~shot.is_held_out)

    for part in (Part("survey"), Part("train")):  # as 0.1.0 left them
        shot.ledger.path(part, "horizons").unlink()
        shot.ledger.record(part, shot.ledger.outcome(part), finished=True)
    outcome = longtake("reconstruct", data_set, "-o", tmp_path, *FLAGS, "--blocks=2")
    assert not any("block 1 of" in each["activity"] for each in outcome.of("progress"))
    assert report_of(tmp_path)["holdout_psnr"] > 20


def test_a_write_that_fails_is_named_and_leaves_the_last_checkpoint_whole(data_set, tmp_path):
    with running(data_set, tmp_path) as (_, events):
        path = until_saved(events, tmp_path, 1)
    saved = path.read_bytes()

    with running(data_set, tmp_path, largest_file=len(saved) // 2) as (process, events):
        failure = list(events)[-1]
        assert process.wait() == 1

    assert "checkpoint" in failure["message"]
    assert path.read_bytes() == saved
    assert sorted(each.name for each in path.parent.glob("*checkpoint*")) == [path.name]


def test_a_job_that_the_disk_cannot_hold_is_refused_at_once(video, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: namedtuple("Usage", "free")(10**6))
    with pytest.raises(InputError, match=r"needs at least .* GB more on the disk .* 0\.001 free"):
        reconstruct(video, tmp_path / "job", Settings())
    assert not (tmp_path / "job").exists()


def test_a_disk_that_may_fill_up_in_training_is_warned_of(video, tmp_path, monkeypatch):
    settings, notices = Settings("draft", stride=6, max_splats=100_000, until="frames"), []
    job = reconstruct(video, tmp_path / "job", settings)

    def check(free):
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: namedtuple("Usage", "free")(free))
        disk.check_after_frames(job, ("train",), recipe_for(settings), notices.append)

    check(80e6)
    assert not notices
    check(50e6)
    assert "may need 0.0744 GB more" in notices.pop()
    with pytest.raises(InputError, match="needs at least"):
        check(20e6)


def test_a_checkpoint_restores_everything_or_as_much_as_now_fits(tmp_path):
    first, second, smaller = trainer("standard"), trainer("standard"), trainer("standard", count=50)
    checkpoint = Checkpoint(tmp_path / "saved", is_stopping=lambda: True)
    checkpoint.run(first, lambda done: None)

    checkpoint.restore(second)
    checkpoint.restore(smaller)

    for (name, restored), (_, saved) in zip(second.population.columns(), first.population.columns(), strict=True):
        assert restored.tolist() == saved.tolist(), name
    np.testing.assert_equal(second.poses.state(), first.poses.state())
    opacities = (each.population.gaussians.opacity_logits.sort().values[-50:].tolist() for each in (smaller, first))
    assert next(opacities) == next(opacities)
