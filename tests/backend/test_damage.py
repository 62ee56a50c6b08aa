"""A job folder that is damaged, or cannot be written: it is repaired, or named with a cure, and nothing is lost."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from longtake.exports.command import export
from longtake.formats.cameras import CameraTrack
from longtake.job import arrays
from longtake.job.console import Console
from longtake.job.errors import InputError, LongtakeError
from longtake.job.events import Notice, StageFinished
from longtake.job.folder import Job
from longtake.job.ledger import Ledger, Part
from longtake.job.result import Result
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.splats.densify import is_healthy
from longtake.splats.render import render_frames
from longtake.splats.retraining.command import retrain
from longtake.worker import Workers
from toy_scene import trainer

SETTINGS = Settings(preset="draft", steps=4, max_splats=500, device="cpu")
RESULTS = ("cameras.json", "points.ply", "splats.linear.ply", "trajectory.tum")
HARMS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "garbled": lambda path: path.write_bytes(garbled(path.read_bytes())),
    "deleted": os.unlink,
}
any_harm = pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)


def garbled(content):
    middle, length = len(content) // 2, min(len(content) // 4, 256)
    return content[:middle] + b"\xff" * length + content[middle + length :]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Lasting(Workers):
    """They load their libraries once for all these tests."""

    def _end(self, name):
        pass


@pytest.fixture(scope="module")
def run(data_set):
    """Returns the stages that ran, and the notices."""

    def run(job, **changes):
        events = []
        reconstruct(data_set, job, replace(SETTINGS, **changes), events.append, runner=workers)
        ran = [each.stage for each in events if isinstance(each, StageFinished) and not each.skipped]
        return ran, " ".join(each.message for each in events if isinstance(each, Notice))

    workers = Lasting()
    yield run
    for name in list(workers._children):
        Workers._end(workers, name)


@pytest.fixture(scope="module")
def finished(run, tmp_path_factory):
    run(job := tmp_path_factory.mktemp("whole") / "job")
    return job


@pytest.fixture
def job(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "job")


@any_harm
def test_what_a_finished_job_does_not_need_costs_no_work(run, job, finished, harm):
    for path in job.rglob("*.*"):
        if path.name != "stage.json" and (path.name not in RESULTS or path.parent.name != "train"):
            harm(path)

    assert run(job)[0] == []
    assert all((job / name).read_bytes() == (finished / name).read_bytes() for name in RESULTS)
    assert Job(job).report() == Job(finished).report()
    assert "missing or damaged" in (job / "report.html").read_text()


@any_harm
@pytest.mark.parametrize("has_checksums", [True, False], ids=["checksums", "made before them"])
def test_a_damaged_result_never_replaces_its_good_copy(run, job, finished, harm, has_checksums):
    for path in () if has_checksums else job.glob("*/checksums.json"):
        path.unlink()
    harm(job / "train" / "splats.linear.ply")

    ran, notices = run(job)

    assert (ran, "restored from its copy" in notices) == ([], True)
    for folder in (job, job / "train"):
        assert (folder / "splats.linear.ply").read_bytes() == (finished / "splats.linear.ply").read_bytes()


@pytest.mark.parametrize("names", [["geometry/stage.json"], ["train/points.ply", "points.ply"]])
def test_finished_work_is_not_given_up_unasked(run, job, names):
    for name in names:
        (job / name).write_bytes((job / name).read_bytes().replace(b"e", b"f", 1))
    before = contents(job)

    with pytest.raises(InputError, match=f"{names[0]}' is damaged; restore it, or delete"):
        run(job)
    assert contents(job) == before


@pytest.mark.parametrize(("name", "stage"), [("seed/000000.jpg", "seed"), ("refine/depth.npz", "refine")])
def test_what_training_needs_is_made_again(run, job, name, stage):
    HARMS["garbled"](job / name)
    with pytest.raises(InputError, match=f"{name}' is missing or damaged; restore it, or delete '.*{stage}'"):
        retrain(Job(job), job, job.with_name("out"), Settings(), id)

    ran, notices = run(job, steps=3)

    assert (ran, f"{name}' is missing or damaged" in notices) == ([stage, "train"], True)


def test_a_stage_that_comes_out_the_same_outdates_nothing(run, job):
    shutil.rmtree(job / "seed")
    assert run(job)[0] == ["seed"]
    assert Result.read(Job(job)).splats == [[job / "splats.linear.ply"]]


@any_harm
@pytest.mark.parametrize("name", ["report.json", *RESULTS[:3]])
def test_a_damaged_result_is_named_and_nothing_is_made_of_it(job, tmp_path, name, harm):
    harm(job / name)
    for command in (
        lambda: export(Job(job), tmp_path / "out.spz", "splats", None, "linear", None, "cpu", id),
        lambda: render_frames(Job(job), tmp_path / "out", None, "cpu", id),
        lambda: retrain(Job(job), job, tmp_path / "out", Settings(), id),
    ):
        with pytest.raises(InputError, match=f"{name}' is .*; .*job again"):
            command()
    assert list(tmp_path.iterdir()) == [job]


@any_harm
@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("train.0.1.checkpoint", {"train.0.1.checkpoint"}),
        ("train.0.0.cameras", {"train.0.0.cameras", "train.0.0.json", "mend.0.0.checkpoint"}),
        ("train.1.0.cameras", {"train.1.0.cameras", "train.1.0.json"}),
    ],
)
def test_damage_in_training_costs_only_what_rests_on_it(job, name, lost, harm):
    def names():
        return {path.name for path in ledger.folder.iterdir() if path.suffix != ".checksums"}

    ledger, notices = Ledger(Job(job)), []
    ledger.open({}, notices.append)
    for each in ("train.0.0.cameras", "train.1.0.cameras", "train.0.1.checkpoint", "mend.0.0.checkpoint"):
        arrays.write(ledger.folder / each, [("table", np.arange(999))])
    for shot in (0, 1):
        ledger.record(Part("train", shot), ({}, []), finished=True)
    before = names()
    harm(ledger.folder / name)

    assert ledger.open({}, notices.append)
    assert before - names() == lost
    assert [name in notice for notice in notices] == [True] * (harm is not os.unlink or "cameras" in name)


def test_other_people_s_files_are_not_taken_for_a_job_or_replaced(run, job, finished, data_set, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "job.json").write_text('{"format_version": 1, "farm": "east"}')
    with pytest.raises(InputError, match="holds other files"):
        run(theirs)
    with pytest.raises(InputError, match="holds another job's files"):
        retrain(Job(finished), finished, job, Settings(), id)
    with pytest.raises(InputError, match="holds the footage"):
        render_frames(Job(finished), data_set / "images", None, "cpu", id)


@pytest.mark.skipif(sys.platform != "linux", reason="uses permissions and capabilities")
@pytest.mark.parametrize(
    ("flag", "output"), [("", "locked/job"), ("--blend=linear", "locked/a.ply"), ("--as=colmap", "locked")]
)
def test_a_place_that_cannot_be_written_is_named(finished, data_set, tmp_path, flag, output):
    (tmp_path / "locked").mkdir(0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)  # root may write anywhere
    command = ["export", finished, flag] if flag else ["reconstruct", data_set]
    line = [*as_a_user, sys.executable, "-m", "longtake", *command, "-o", output]

    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 2
    assert re.fullmatch(rf"Error: '.*{output}' .*(Permission denied|is read-only); .+\.\n", done.stderr)


def test_a_file_s_name_cannot_steer_the_terminal(capsys):
    Console()(Notice("'a\nDone: \x1b[2J散歩.mp4'"))
    assert capsys.readouterr().err == "Note: 'a\\nDone: \\x1b[2J散歩.mp4'\n"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_a_broken_splat_spoils_no_other_and_is_not_delivered(value):
    training = trainer("standard")
    table = training.population.table
    table.diagonal()[:] = value  # each parameter in some splat
    training.run(id)

    kept = is_healthy(training.population.gaussians)
    assert kept.tolist() == [row >= table.shape[1] for row in range(len(table))]
    assert np.isfinite(training.poses.world_from_camera()).all()


def test_cameras_that_are_not_finite_are_never_written(finished, tmp_path):
    track = CameraTrack.read(finished)
    track.exposure[3] = np.nan
    with pytest.raises(LongtakeError, match="not finite"):
        track.write(tmp_path)
    assert not list(tmp_path.iterdir())
