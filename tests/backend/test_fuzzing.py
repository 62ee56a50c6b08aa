"""Whatever is done to a file, its reader gives a sentence or something that works, in little memory."""

import json
import os
import re
import shutil
import tracemalloc
from contextlib import contextmanager, nullcontext, suppress
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from longtake.exports.command import export
from longtake.formats.cameras import CameraTrack, Lens, Pinhole
from longtake.formats.mesh import Mesh
from longtake.formats.points import Points
from longtake.job import arrays, events
from longtake.job.checksums import looks_whole
from longtake.job.console import Console
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.recipe import LogerRecipe, recipe_for
from longtake.job.result import Result
from longtake.job.settings import Settings
from longtake.loger.checkpoint import check_weights
from longtake.loger.loading import outline
from longtake.loger.precision import Precision
from longtake.loger.store import WindowStore
from longtake.report.history import History, Score
from longtake.report.summary import publish_report
from test_formats import random_splats

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
many = settings(max_examples=int(os.environ.get("LONGTAKE_FUZZ_EXAMPLES", 60)))

NUMBERS = [0, -1, 3, 2**31, 10**12, 10**30, 10**400, 0.5, 1e-320, 1e308, float("nan"), float("inf")]
TEXTS = ["", "../../splats.linear.ply", "splats.shot0.srgb.ply", "/", "\0", "\ud800", "<b>"]
VALUES = [*NUMBERS, *TEXTS, None, True, [], {}, [0], [0, 0], [[]], ["a"], {"a": 1}, [1, 10**9]]


@st.composite
def spoilt_bytes(draw, content):
    """A stretch is cut out or overwritten, or a number is changed. Headers, at either end, get more than a share."""
    size, numbers = len(content), [each.span() for each in re.finditer(rb"\d+", content[:2000])]
    if numbers and draw(st.booleans()):
        start, end = draw(st.sampled_from(numbers))
        return content[:start] + str(draw(st.sampled_from(NUMBERS))).encode() + content[end:]
    start = draw(st.integers(0, size) | st.integers(0, 400) | st.integers(max(size - 400, 0), size))
    new = draw(st.binary(min_size=1, max_size=8) | st.sampled_from([bytes(300), b"\xff" * 8, b"[" * 10**5]))
    return content[:start] + new + content[start + draw(st.sampled_from([len(new), len(new), 0, size])) :]


@st.composite
def spoilt_value(draw, value):
    """Somewhere within it, one thing is replaced or left out."""
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 7))):
        return draw(st.sampled_from(VALUES))
    key, value = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))), value.copy()
    if draw(st.integers(0, 7)):
        value[key] = draw(spoilt_value(value[key]))
    else:
        del value[key]
    return value


def spoilt(content):
    with suppress(ValueError):
        values = spoilt_value(json.loads(content)).map(lambda value: json.dumps(value).encode())
        return st.one_of(values, values, spoilt_bytes(content))
    return spoilt_bytes(content)


@contextmanager
def a_sentence_at_worst():
    tracemalloc.start()
    try:
        yield
    except InputError as error:
        assert re.fullmatch(r".+\.", str(error))
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 2**25


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """With one of every file that has a reader here."""
    job, poses = Job(tmp_path_factory.mktemp("whole")), np.tile(np.eye(4), (3, 1, 1))
    columns = np.arange(3) / 30, np.zeros(3, int), np.ones(3, bool), np.ones(3, bool), np.ones((3, 4)), np.ones((3, 3))
    lens, points = Lens("PINHOLE", 8, 6, [1, 1, 1, 1]), Points(np.eye(3), np.eye(3), np.ones(3))
    facts = {"keyframes": 3, "shots": 1, "training_size": [4, 3], "cuts": [1], "splat_files": ["splats.linear.ply"]}
    job.describe(job.root / "clip.mp4", Settings())
    for stage in ("frames", "geometry", "refine", "seed", "train"):
        job.begin(stage)
        if stage == "train":
            CameraTrack(Pinhole(8, 6, 1, 1, 1, 1), [lens], 30, *columns, poses, poses).write(job.workspace(stage))
            points.write(job.workspace(stage) / "points.ply")
            random_splats(0, 3, 1).write(job.workspace(stage) / "splats.linear.ply")
            History({"step": [1, 2], "l1": [1, 0]}, [Score(0, 1, 1, 1)], [0]).write(job.workspace(stage))
        job.commit(stage, {}, 1.0, facts, [])
    job.publish()
    publish_report(job, "clip.mp4")
    WindowStore.create(job, {}, LogerRecipe())
    Mesh(np.eye(3), np.array([[0, 1, 2]])).write(job.root / "mesh.ply")
    arrays.save(job.root / "points.npz", points)
    torch.save({"register_token": torch.zeros(2), "other": torch.ones(3, 3)}, job.root / "weights.pt")
    return job


def use_result(job):
    result, out = Result.read(job), job.root / "out" / "a.spz"
    assert result.name.encode() is not None and np.isfinite(result.filter_width)
    assert np.isfinite(np.linalg.inv(result.track.world_from_camera) * 2 ** result.track.exposure.max()).all()
    assert all(np.isfinite(each.positions).all() for each in result.points)
    export(job, out, "splats", None, result.blend, None, "cpu", id)


def use_weights(job):
    check_weights(job.root / "weights.pt")
    outline(job.root / "weights.pt", Precision())


def use_arrays(job):
    looks_whole(job.root / "points.npz")
    np.testing.assert_equal(arrays.load(job.root / "points.npz", Points).positions, np.eye(3))


def use_checksums(job):
    assert job.first_damaged("train") is None


USES = {
    **dict.fromkeys(("report.json", "cameras.json", "points.ply", "splats.linear.ply"), use_result),
    "job.json": lambda job: (job.check_usable(), recipe_for(job.request()[1]), job.request()[1].flags()),
    "frames/stage.json": lambda job: (job.is_current("frames", {}), job.facts()),
    "train/checksums.json": use_checksums,
    "train/history.json": lambda job: publish_report(job, "clip.mp4"),
    "loger/plan.json": lambda job: (store := WindowStore.open(job)) and store.is_complete,
    "mesh.ply": lambda job: Mesh.read(job.root / "mesh.ply").centres,
    "points.npz": use_arrays,
    "weights.pt": use_weights,
}


@pytest.mark.parametrize("name", USES)
def test_any_content(job, tmp_path, name):
    @many
    @given(content=spoilt((job.root / name).read_bytes()))
    def check(content):
        (copy.root / name).write_bytes(content)
        with a_sentence_at_worst():
            USES[name](copy)

    copy = Job(shutil.copytree(job.root, tmp_path / "copy"))
    with pytest.raises(InputError, match="it lacks") if name == "weights.pt" else nullcontext():
        USES[name](copy)  # it works until it is spoilt, and has loaded its libraries
    check()


@pytest.mark.skipif(os.name == "nt", reason="has no such files")
@pytest.mark.parametrize("make", [os.mkdir, lambda path: os.mkfifo(path), lambda path: path.symlink_to("/dev/zero")])
def test_what_is_not_a_file_is_not_waited_for(job, tmp_path, make):
    for number, name in enumerate(("report.json", "cameras.json", "splats.linear.ply", "job.json", "points.npz")):
        copy = Job(shutil.copytree(job.root, tmp_path / str(number)))
        (copy.root / name).unlink()
        make(copy.root / name)
        with pytest.raises(InputError, match=name):
            USES[name](copy)


def test_an_array_is_no_larger_than_its_file(tmp_path):
    with ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("positions.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**14, 3)})
    with pytest.raises(InputError, match="is damaged"):
        arrays.load(tmp_path / "a.npz", Points)


def test_a_report_names_no_file_outside_its_job(job, tmp_path):
    copy = Job(shutil.copytree(job.root, tmp_path / "copy"))
    (copy.root / "report.json").write_text(json.dumps(job.report() | {"splat_files": ["train/splats.linear.ply"]}))
    with pytest.raises(InputError, match=r"report\.json' is damaged"):
        Result.read(copy)


EVENTS = [
    events.Progress("train", "Training", 0.5, 60.0),
    events.Estimate("clip.mp4", 10, 60.0, 10**6),
    events.StageFinished("train", 1.0, False),
    events.BatchFinished(["a"], {"b": "No."}),
    events.Failed("No.", 2),
]


@many
@given(line=st.sampled_from(EVENTS).flatmap(lambda event: spoilt(events.encode(event).encode())))
def test_a_line_is_an_event_that_can_be_shown_or_else_none(line):
    try:
        event = events.decode(line.decode(errors="replace"))
    except ValueError:
        return
    Console()(event)
    assert events.decode(events.encode(event)) == event
