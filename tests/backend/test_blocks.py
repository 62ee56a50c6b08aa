"""Scenes that are too large for the memory: blocks, streamed photos, and asking for less."""

import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from demo.campus import Campus
from demo.truth import write_data_set
from longtake.formats.cameras import Pinhole
from longtake.formats.splats import Splats, count_in
from longtake.job.errors import LongtakeError
from longtake.job.events import Notice
from longtake.job.recipe import recipe_for
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.splats.memory import Allowance, within
from longtake.splats.partition import Partition
from longtake.splats.photos import Photos
from longtake.splats.scenery import Scenery
from longtake.training import _Together
from longtake.video.images import read_image, write_image
from longtake.video.keyframes import image_path
from toy_scene import CPU, population, trainer

SETTINGS = Settings(preset="draft", holdout=4, steps=500, max_splats=9000, device="cpu")


@pytest.fixture(scope="module")
def jobs(data_set, tmp_path_factory):
    """One as a whole, and one with too little memory for that."""
    folder, recipe = tmp_path_factory.mktemp("blocks"), recipe_for(SETTINGS)
    for name, budget in (("whole", 0), ("cut", 0.03)):
        limited = replace(recipe, train=replace(recipe.train, memory_budget=budget))
        reconstruct(data_set, folder / name, SETTINGS, recipe=limited)
    return folder / "whole", folder / "cut"


def report_of(job):
    return json.loads((job / "report.json").read_text())


def test_past_its_budget_a_scene_is_trained_in_blocks_and_looks_as_good(jobs):
    whole, cut = map(report_of, jobs)
    (blocks,) = cut["blocks"]

    assert whole["blocks"] == [1] < [blocks]
    assert cut["splat_files"] == [f"splats.block{number + 1}.linear.ply" for number in range(blocks)]
    assert cut["holdout_frames"] == whole["holdout_frames"]
    assert cut["holdout_psnr"] > whole["holdout_psnr"] - 0.5
    assert sum(count_in(jobs[1] / name) for name in cut["splat_files"]) == cut["gaussians"] <= 9000
    assert cut["points"] == pytest.approx(whole["points"], rel=0.3)
    assert not (jobs[1] / "train.progress").exists()


def test_what_every_block_has_to_say_is_said_once():
    together = _Together(2, 0.0, 1.0, (heard := []).append)
    for block, message in ((0, "Full"), (1, "Full"), (1, "Needles")):
        together.listener(block)(Notice(message))
    assert heard == [Notice("Full"), Notice("Needles")]


def test_a_shot_that_blocks_cannot_help_takes_all_its_steps_whole(tmp_path):
    few_steps = Campus(112, 63, frames=12, rate=30)
    footage = write_data_set(tmp_path / "walk", few_steps, few_steps.world_from_camera, 100)
    settings, events = replace(SETTINGS, steps=100), []
    recipe = recipe_for(settings)
    recipe = replace(recipe, train=replace(recipe.train, memory_budget=0.02))

    reconstruct(footage, tmp_path / "job", settings, events.append, recipe=recipe)

    assert any("Surveying" in getattr(each, "activity", "") for each in events)
    assert (report_of(tmp_path / "job")["blocks"], report_of(tmp_path / "job")["steps"]) == ([1], 100)


def test_a_block_stops_partway_through_the_schedule_of_a_whole_shot():
    whole, block = trainer("standard"), trainer("standard")
    block.schedule = replace(block.schedule, end=0.7)

    done = list(block.lessons())
    list(islice(whole.lessons(), len(done)))

    assert (sum(map(len, block.history)), done[-1]) == (7, 1.0)
    np.testing.assert_allclose(np.concatenate(block.history), np.concatenate(whole.history), rtol=1e-4)


def test_render_and_export_take_all_blocks(longtake, jobs, tmp_path):
    report = report_of(jobs[1])
    frames = report["holdout_frames"][1], report["holdout_frames"][-2]
    longtake("render", jobs[1], "-o", tmp_path, "--frames", *frames)
    longtake("export", jobs[1], "-o", tmp_path / "all.ply", "--blend=linear")

    for frame in frames:
        picture, photo = read_image(tmp_path / f"{frame:06d}.png"), read_image(image_path(jobs[1] / "seed", frame))
        assert np.abs(picture.astype(float) - photo).mean() < 2 * 255 * report["holdout_l1"]
    blocks = [Splats.read(jobs[1] / name).means for name in report["splat_files"]]
    np.testing.assert_array_equal(Splats.read(tmp_path / "all.ply").means, np.concatenate(blocks))


@pytest.mark.parametrize("blocks", [2, 3, 7])
def test_a_walk_is_cut_across_into_equal_shares_that_overlap_in_their_views(blocks):
    seen = np.random.default_rng(0).normal(size=(140, 50, 3)) * (3, 1, 1) + np.arange(140)[:, None, None] * (1, 0, 0)
    partition, is_eligible = Partition.of(seen, blocks), np.arange(140) % 8 > 0
    members = np.concatenate([partition.members(block, is_eligible) for block in range(blocks)])

    np.testing.assert_allclose(partition.shares.mean(0), 1 / blocks, atol=1e-3)
    assert set(members) == set(np.flatnonzero(is_eligible))
    assert len(partition.waves()) == 2
    assert is_eligible.sum() < len(members) < is_eligible.sum() + 10 * blocks


def test_of_too_many_splats_those_that_look_largest_are_loaded(tmp_path):
    gaussians, pose = population(400).gaussians, np.eye(4)[None]
    pose[0, 2, 3], gaussians.log_scales[:], gaussians.log_scales[200] = 1.0, -3, 0
    next(gaussians.chunks()).write(tmp_path / "all.ply")

    loaded = Scenery(pose, CPU).load([tmp_path / "all.ply"], 201)

    torch.testing.assert_close(loaded.table, gaussians.table[:201])


def test_streamed_photos_are_those_that_would_have_been_kept(tmp_path):
    noise, pinhole = np.random.default_rng(0), Pinhole(600, 20, 1.0, 1.0, 0.0, 0.0)
    for frame in range(50):
        write_image(image_path(tmp_path, frame), noise.integers(0, 256, (20, 600, 3), np.uint8))
    kept, streamed = (Photos(tmp_path, (600, 20), frames, CPU) for frames in (range(50), [3]))

    for size in (pinhole, pinhole.scaled(0.5), pinhole.scaled(0.25)):
        streamed.expect(order := noise.permutation(50).tolist())
        for frame in [*order[:20], order[4], *order[20:]]:
            assert torch.equal(streamed.pixels(frame, size), kept.pixels(frame, size))


def test_when_memory_runs_out_the_work_is_done_again_with_less():
    allowance, notices = Allowance(spare=1e9, gaussian=1000), []

    def work(allowance, room=450_000):
        if allowance.gaussians() > room:
            raise torch.OutOfMemoryError
        return allowance.gaussians()

    assert within(lambda: allowance, work, notices.append) == 400_000
    assert len(notices) == 2
    assert "50% of the splats" in notices[-1]
    with pytest.raises(LongtakeError, match="lower --resolution"):
        within(lambda: replace(allowance, spare=1e10), work, notices.append)


def test_when_another_program_takes_memory_the_photos_go_before_the_splats():
    pinhole, spares, notices = Pinhole(1000, 1000, 1.0, 1.0, 0.0, 0.0), iter([20e9, 2.2e9]), []

    def work(allowance):
        splats = allowance.gaussians(1_000_000)
        if (photos := allowance.photos(splats, pinhole)) > 300:
            raise RuntimeError("Triton Error [CUDA]: out of memory")
        return splats, photos

    assert within(lambda: Allowance(next(spares), 1000), work, notices.append) == (1_000_000, 200)
    assert ["with what is left" in each for each in notices] == [True]


def test_running_out_of_memory_is_told_from_other_errors():
    for too_much in (torch.empty, np.empty):
        with pytest.raises(LongtakeError, match="Memory ran out"):
            within(lambda: Allowance(1e9, 1000), lambda allowance, make=too_much: make(2**58), id)
    with pytest.raises(RuntimeError, match="negative dimension"):
        within(lambda: Allowance(1e9, 1000), lambda allowance: torch.empty(-1), id)
