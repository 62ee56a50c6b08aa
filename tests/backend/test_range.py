"""Choosing part of the footage, and what that would cost."""

import json

import numpy as np
import pytest

from longtake.estimate import estimate
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.recipe import FramesRecipe
from longtake.job.settings import Settings
from longtake.video.images import write_image
from longtake.video.inputs import Input
from longtake.video.masks import read_mask
from longtake.video.stretch import Stretch


@pytest.fixture(scope="module")
def job(longtake, video, walk, tmp_path_factory):
    """Of frames 11 to 40. Each frame's mask hides the column of its index."""
    masks, job = tmp_path_factory.mktemp("masks"), tmp_path_factory.mktemp("range")
    for index in range(walk.frames):
        mask = np.full((180, 320, 3), 255, np.uint8)
        mask[:4, 4 * index : 4 * index + 4] = 0
        write_image(masks / f"{index}.png", mask)
    flags = "--preset=draft", "--until=refine", "--first-frame=11", "--last-frame=40", f"--masks={masks}"
    assert longtake("reconstruct", *flags, "-o", job, "--", video).exit_code == 0
    return Job(job)


def test_a_range_keeps_the_source_s_numbers_times_and_masks(job, video):
    frames = json.loads((job.root / "cameras.json").read_text())["frames"]

    assert [each["index"] for each in frames] == list(np.loadtxt(job.root / "trajectory.tum")[:, 0]) == [*range(10, 40)]
    assert frames[0]["time"] == pytest.approx(10 / 30)
    assert all(each["solved"] for each in frames)
    assert list(np.flatnonzero(read_mask(job.folder("frames"), 0, (320, 180))[1, 1::4] == 0)) == [10]
    assert job.request()[0] == video


def test_a_range_gives_the_same_pictures_as_the_whole(video):
    whole, part = (list(Stretch(Input.at(video), FramesRecipe(0, 1, start=start)).frames()) for start in (0, 45))
    assert [each.index for each in part] == [0, 1, 2]
    assert np.array_equal(part[1].rgb((320, 180)), whole[46].rgb((320, 180)))


def test_a_range_that_is_not_there_is_named(video, data_set):
    with pytest.raises(InputError, match=r"no frame 100: .* ends at 48"):
        list(Stretch(Input.at(video), FramesRecipe(0, 1, start=99)).frames())
    with pytest.raises(InputError, match="COLMAP"):
        Stretch(Input.at(data_set), FramesRecipe(0, 1, stop=9))
    with pytest.raises(InputError, match="must come after"):
        Settings(first_frame=9, last_frame=3)


def test_the_estimate_grows_with_the_work(longtake, video, job):
    (told,) = longtake("estimate", "--preset=draft", "--first-frame=11", "--last-frame=40", "--", video).of("estimate")
    best, solved = (estimate(video, Settings(preset="best", until=until)) for until in ("train", "refine"))

    assert told["frames"] == 48
    assert told["disk_bytes"] < best.disk_bytes > solved.disk_bytes
    written = sum(path.stat().st_size for path in job.folder("frames").glob("??????.jpg"))
    assert written / 3 < estimate(video, job.request()[1]).disk_bytes < 3 * written
