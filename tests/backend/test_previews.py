"""Splats that are shown while they train."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from longtake.formats.splats import Splats
from longtake.job.events import Preview
from longtake.job.folder import Job
from longtake.job.recipe import PRESETS
from longtake.job.task import Task
from longtake.splats import previews
from longtake.splats.gaussians import VIEW_DEPENDENT, Gaussians
from longtake.splats.previews import Previews, sample
from toy_scene import PINHOLE, population, trainer


@pytest.fixture
def shown():
    return []


@pytest.fixture
def task(tmp_path, shown):
    return Task("train", tmp_path, Job(tmp_path), PRESETS["draft"], "cpu", shown.append, preview=True)


def test_watching_changes_nothing_and_shows_only_what_the_block_owns(task, shown, monkeypatch):
    monkeypatch.setattr(previews, "_SOONEST", 0.0)
    monkeypatch.setattr(previews, "_SHARE", np.inf)
    watched, unwatched = trainer("standard"), trainer("standard")
    watched.watch = Previews(task, 1, 2).offer
    for each in (watched, unwatched):
        each.population.frozen[150:] = True
        each.run(lambda done: None)

    assert torch.equal(watched.population.table, unwatched.population.table)
    assert shown[-1] == Preview(shown[-1].path, 1, 2, "linear")
    assert len({each.path for each in shown}) == 10
    assert set(task.job.root.glob("previews/*")) == {Path(each.path) for each in shown[-2:]}
    assert Splats.read(Path(shown[-1].path)).harmonics.shape == (150, 1, 3)


@pytest.mark.parametrize(("cost", "count"), [(0.001, 100), (0.3, 5)])
def test_previews_are_spaced_by_their_cost(task, shown, monkeypatch, cost, count):
    clock, splats = SimpleNamespace(now=0.0), population()
    monkeypatch.setattr(previews, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def slowly(event):
        shown.append(event)
        clock.now += cost

    task.emit, watcher = slowly, Previews(task, 0, 0)
    for clock.now in np.arange(0, 100, 0.125):
        watcher.offer(splats)

    assert len(shown) == count


def test_files_that_a_reader_holds_open_stop_neither_training_nor_later_previews(task, shown, monkeypatch):
    def refuse(path, *target):
        raise PermissionError(13, "in use")

    unlink, splats = Path.unlink, population()
    monkeypatch.setattr(
        Path, "unlink", lambda path, missing_ok=False: unlink(path, True) if missing_ok else refuse(path)
    )
    for _ in range(4):
        Previews(task, 0, 0).offer(splats)
    monkeypatch.setattr(Path, "replace", refuse)
    Previews(task, 0, 0).offer(splats)

    assert [len(Splats.read(Path(each.path))) for each in shown] == [200] * 4


def test_a_sample_covers_as_much_as_all_and_keeps_the_largest(device):
    splats, studio = population(4000, device=device), trainer("draft", device=device).studio
    splats.order_spatially()
    whole = Gaussians(splats.table[:, :VIEW_DEPENDENT])
    whole.log_scales[:], whole.log_scales[7] = -3.5, 0.5

    few = sample(whole, torch.arange(4000, device=device), splats.reach, 1000)

    assert 990 < len(few) <= 1000
    assert (few.table == whole.table[7]).all(1).any()
    covers = [studio.draw(each, PINHOLE, torch.eye(4)).alpha.mean().item() for each in (few, whole)]
    assert covers[0] == pytest.approx(covers[1], rel=0.05)
