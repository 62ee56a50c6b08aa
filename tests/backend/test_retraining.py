"""Retraining after editing: telling edits apart, what heals and what stays away, and the command around it."""

import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from demo.walk import write_video
from longtake.formats.splats import Splats, count_in
from longtake.job.errors import InputError
from longtake.job.events import Notice, Progress
from longtake.job.folder import Job
from longtake.job.recipe import PRESETS, retraining_recipe
from longtake.job.result import Result
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.splats.gaussians import Gaussians
from longtake.splats.render import studio_of
from longtake.splats.retraining.command import retrain
from longtake.splats.retraining.edits import Edits
from longtake.splats.retraining.healing import Course, Fence, heal, rooted
from longtake.splats.retraining.shot import published_views
from longtake.splats.studio import to_pixels
from longtake.splats.views import View
from longtake.video.inputs import Input
from longtake.video.sources import open_source
from toy_scene import CPU, PINHOLE, trainer

SETTINGS = Settings("draft", "sfm", first_frame=3, resolution=96, steps=200, max_splats=3000, holdout=4, blocks=2)
RECIPE = retraining_recipe(SETTINGS, Settings())
GREY = np.full(3, 0.2)


def of(splats):
    return Gaussians.from_splats(splats, CPU)


def rows(gaussians, chosen):
    return Gaussians(gaussians.table[chosen].clone())


# A floor with a ball above it, as a file and nothing more.


@pytest.fixture
def still_life():
    noise = torch.Generator().manual_seed(0)
    gaussians = Gaussians(0.3 * torch.randn(3300, 59, generator=noise))
    gaussians.means[:3000] = torch.rand(3000, 3, generator=noise) * torch.tensor([4, 4, 0.01]) - torch.tensor([2, 2, 0])
    gaussians.means[3000:] = 0.3 * torch.nn.functional.normalize(gaussians.means[3000:]) + torch.tensor([0, 0, 1])
    gaussians.opacity_logits.mul_(5)
    return gaussians


@pytest.fixture
def compare(still_life, tmp_path):
    def run(edited, original=still_life):
        for name, gaussians in (("original.ply", original), ("edited.ply", edited)):
            gaussians.to_splats().write(tmp_path / name)
        return Edits.between([tmp_path / "original.ply"], [tmp_path / "edited.ply"], unit=3.0)

    return run


IS_BALL = np.arange(3300) >= 3000


def test_a_removed_thing_stands_in_and_what_a_filter_took_does_not(still_life, compare):
    is_faint, is_stray = (still_life.opacity_logits < 0).numpy(), np.arange(3300) % 5 == 0
    edits = compare(rows(still_life, ~IS_BALL & ~is_faint & ~is_stray))

    assert np.array_equal(edits.stands_in, IS_BALL)
    assert edits.is_left.all()
    assert edits.clearance.min() == pytest.approx(0.68, abs=0.04)


def test_a_cloud_of_haze_is_no_thing(still_life, compare):
    still_life.opacity_logits[IS_BALL] = -3
    assert not compare(rows(still_life, ~IS_BALL)).stands_in.any()


def test_a_crop_is_found_up_to_its_edge(still_life, compare):
    is_outside = (still_life.means[:, :2].abs().amax(1) > 0.5).numpy()
    stands_in = compare(rows(still_life, ~is_outside)).stands_in
    assert stands_in[is_outside].mean() > 0.99
    assert not stands_in[~is_outside].any()


def test_rounding_and_another_order_are_no_edit(still_life, compare):
    edited = rows(still_life, torch.arange(3299, -1, -1))
    edited.means.add_(100).sub_(100)
    edited.quaternions.neg_()
    edits = compare(edited)
    assert edits.is_left.all()
    assert not edits.stands_in.any()


@pytest.mark.parametrize("was_retrained", [False, True])
@pytest.mark.parametrize(
    ("column", "change"), [(0, 0.7), (slice(3, 6), -1.5), (11, 1.5)], ids=["move", "shrink", "tint"]
)
def test_what_the_artist_altered_is_told_from_what_retraining_did(still_life, compare, was_retrained, column, change):
    edited = rows(still_life, slice(None))
    edited.table[:, 3:] += 0.2 * was_retrained * torch.randn(3300, 56, generator=torch.Generator().manual_seed(1))
    edited.table[3000:, column] += change
    edits = compare(edited)

    assert edits.is_altered[IS_BALL].mean() > 0.98 < edits.stands_in[IS_BALL].mean()
    assert not edits.is_altered[~IS_BALL].any()


def test_hidden_and_broken_splats_count_as_removed(still_life, compare):
    edited = rows(still_life, slice(None))
    edited.opacity_logits[3000:3100], edited.means[3100:3200], edited.log_scales[3200:] = -np.inf, np.nan, -np.inf
    edits = compare(edited)
    assert np.array_equal(edits.stands_in, IS_BALL)
    assert np.array_equal(edits.is_left, ~IS_BALL)


# The toy scene, whose photos want every splat larger.


def test_splats_keep_their_places_and_stop_short_of_what_was_removed(device):
    toy = trainer("standard", device=device, count=24)
    before = rows(toy.population.gaussians, slice(None))
    extents = 3.3 * before.log_scales[:10].amax(1).exp().cpu().numpy()
    fence = Fence.around(rows(before, slice(10)), extents * np.repeat([0.9, 1.01], 5))
    population, recipe = rooted(toy.population.gaussians, fence), replace(RECIPE, pace=20, ignore_passing=False)

    heal(population, fence, Course([replace(toy.views[0], depth=None)], PINHOLE, 2, 80), toy.studio, recipe, id)

    after, is_changed = population.gaussians, (population.table != before.table).any(1).cpu()
    assert is_changed.nonzero()[:, 0].tolist() == [5, 6, 7, 8, 9]
    assert torch.equal(after.means, before.means)
    assert (after.log_scales - before.log_scales).max().item() == pytest.approx(0.01, abs=1e-3)


def test_a_passer_by_is_not_learnt(device):
    toy = trainer("standard", device=device)
    gaussians, studio, poses = toy.population.gaussians, toy.studio, np.tile(np.eye(4), (13, 1, 1))
    gaussians.opacity_logits.fill_(3)
    gaussians.harmonics.mul_(0.2)
    poses[:, 0, 3] = np.linspace(-0.05, 0.05, 13)
    photos = [to_pixels(studio.draw(gaussians, PINHOLE, torch.from_numpy(pose).inverse()).srgb()) for pose in poses]

    def learnt(coat, recipe):
        def pixels(photo):
            return lambda size: torch.nn.functional.interpolate(photo[None], (size.height, size.width))[0]

        photos[6][:, 10:22, 18:30] = coat
        views = [View(frame, poses[frame], pixels(photo)) for frame, photo in enumerate(photos)]
        fence = Fence.around(gaussians, np.full(len(gaussians), np.inf))
        population = rooted(rows(gaussians, slice(None)), fence)
        heal(population, fence, Course(views, PINHOLE, 13, 13), studio, recipe, id)
        return population.gaussians.harmonics[:, 0]

    recipes = RECIPE, replace(RECIPE, ignore_passing=False)
    masked, unmasked = ((learnt(255, each) - learnt(0, each)).abs().mean() for each in recipes)
    assert masked < 0.3 * unmasked


# A whole job: of a range of frames, with a shot of two blocks and a shot of one.


@pytest.fixture(scope="module")
def job(video, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("retraining"), open_source(Input.at(video))
    images = [frame.rgb(source.size) for frame in source.frames()]
    clip = write_video(folder / "clip.mp4", [*images[:36], *(255 - each for each in images[30:])], quickly=True)
    job = reconstruct(clip, folder / "job", replace(SETTINGS, stride=2))
    assert job.report()["blocks"] == [2, 1]
    return job


class Bench:
    """Edits, retrains and draws one shot."""

    def __init__(self, job, folder, shot=0):
        self.job, self.folder, self.result, self.events = job, folder, Result.read(job), []
        self.names, track = [path.name for path in self.result.splats[shot]], self.result.track
        self.original, self.studio = self.read(job.root), studio_of(self.result, shot, CPU)
        self.blocks = np.repeat(np.arange(len(self.names)), [count_in(path) for path in self.result.splats[shot]])
        frames = np.intersect1d(self.result.report["holdout_frames"], np.flatnonzero(track.shot == shot))
        self.views = published_views(job, self.result, frames, PRESETS["draft"].train, 0, CPU)
        self.photos = torch.stack([view.photo(self.result.training_pinhole) for view in self.views])

    def read(self, folder):
        return Gaussians(torch.cat([of(Splats.read(folder / name)).table for name in self.names]))

    def send(self, gaussians, is_kept=True):
        (self.folder / "in").mkdir(exist_ok=True)
        for block, name in enumerate(self.names):
            rows(gaussians, is_kept & (self.blocks == block)).to_splats().write(self.folder / "in" / name)
        return self.folder / "in"

    def retrained(self, gaussians, is_kept=True, steps=0, recipe=None):
        sent, output = self.send(gaussians, is_kept), self.folder / "out"
        retrain(self.job, sent, output, Settings(steps=steps), self.events.append, recipe)
        return self.read(output)

    def pictures(self, gaussians, rise=0.0):
        poses = [view.world_from_camera + rise * np.outer(np.eye(4)[2], np.eye(4)[3]) for view in self.views]
        size = self.result.training_pinhole
        renders = [self.studio.draw(gaussians, size, torch.from_numpy(pose).inverse()) for pose in poses]
        return torch.stack([each.srgb(GREY, view.gain) for each, view in zip(renders, self.views, strict=True)])

    def psnr(self, gaussians):
        return -10 * (self.pictures(gaussians).clamp(0, 1) - self.photos).square().mean().log10().item()

    def is_near_fountain(self, share):
        poses = np.array([view.world_from_camera for view in self.views])
        across = np.eye(3) - poses[:, :3, 2:3] * poses[:, None, :3, 2]
        centre = np.linalg.solve(across.sum(0), (across @ poses[:, :3, 3:]).sum(0))[:, 0]
        distances = np.linalg.norm(self.original.means.numpy() - centre, axis=1)
        return distances < share * np.linalg.norm(poses[0, :3, 3] - centre)


@pytest.fixture
def bench(job, tmp_path):
    return Bench(job, tmp_path)


@pytest.mark.parametrize(("shot", "steps"), [(0, 3), (1, 0)])
def test_unedited_splats_get_no_worse_and_stay_in_their_places(job, tmp_path, shot, steps):
    bench = Bench(job, tmp_path, shot)
    again = bench.retrained(bench.original, steps=steps)

    assert bench.psnr(again) > bench.psnr(bench.original) - 0.05
    assert torch.equal(again.means, bench.original.means)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == bench.names
    assert not [event for event in bench.events if isinstance(event, Notice)]


def test_what_a_filter_thinned_out_heals(bench):
    is_kept = (bench.original.opacity_logits > bench.original.opacity_logits.quantile(0.3)).numpy()
    first, edited = bench.psnr(bench.original), bench.psnr(rows(bench.original, is_kept))
    assert first - edited > 0.5
    assert bench.psnr(bench.retrained(bench.original, is_kept, steps=150)) > edited + 0.7 * (first - edited)


@pytest.mark.parametrize("is_crop", [False, True], ids=["an object", "all but that, after an earlier retraining"])
def test_what_was_removed_does_not_come_back_in_any_view(bench, is_crop):
    start = bench.retrained(bench.original, steps=40) if is_crop else bench.original
    is_kept = bench.is_near_fountain(0.4) if is_crop else ~bench.is_near_fountain(0.25)
    edited, again = rows(start, is_kept), bench.retrained(start, is_kept, steps=150)

    assert (again.table != edited.table).any(1).float().mean() > 0.2
    for rise in (0.0, 0.2 * bench.studio.unit):
        before, shown, after = (bench.pictures(each, rise) for each in (start, edited, again))
        assert ((after - shown) * (before - shown)).sum() < 0.02 * (before - shown).square().sum()


def test_moved_splats_stay_as_they_were_put(bench):
    is_moved, edited = bench.is_near_fountain(0.25), rows(bench.original, slice(None))
    edited.means[is_moved] += 0.2 * bench.studio.unit
    edited.opacity_logits[0] = np.inf
    again = bench.retrained(edited, steps=20)

    torch.testing.assert_close(again.table[is_moved], edited.table[is_moved])
    assert not again.table.isnan().any()
    assert any("moved or changed" in event.message for event in bench.events if isinstance(event, Notice))


def test_blocks_may_be_empty_and_harmonics_fewer(bench):
    flat = Gaussians(bench.original.table[:, :14])
    assert bench.retrained(flat, bench.blocks == 1, steps=10).harmonics.shape == (bench.blocks.sum(), 16, 3)
    assert not len(bench.retrained(flat, False))


def test_splats_that_all_touch_what_was_removed_are_handed_back(bench):
    is_kept = (bench.original.log_scales.amax(1) == bench.original.log_scales.max()).numpy()
    torch.testing.assert_close(bench.retrained(bench.original, is_kept).table, bench.original.table[is_kept])


def test_a_small_budget_is_kept_or_else_named(bench):
    def retrained_within(splats):
        size = bench.result.training_pinhole
        budget = (600 * size.width * size.height + 0.6 * 3000 * splats / 0.8) / 2**30
        sent, recipe = bench.send(bench.original), replace(RECIPE, memory_budget=budget)
        retrain(bench.job, sent, bench.folder / "out", Settings(device="cpu"), bench.events.append, recipe)
        return bench.read(bench.folder / "out")

    assert bench.psnr(retrained_within(0.95 * len(bench.original))) > bench.psnr(bench.original) - 0.3
    assert any("Not all blocks fit" in event.message for event in bench.events if isinstance(event, Notice))
    with pytest.raises(InputError, match="raise --memory-budget"):
        retrained_within(0.3 * len(bench.original))


def test_what_does_not_match_is_refused_before_anything_is_written(bench, tmp_path):
    def refused(job, sent, output, sentence):
        with pytest.raises(InputError, match=sentence):
            retrain(job, sent, output, Settings(), id)
        assert not (tmp_path / "out").exists()

    job, output, sent = bench.job, tmp_path / "out", bench.send(Gaussians(bench.original.table * 1.1))
    refused(job, sent, output, "are not this job's")
    refused(job, job.root, job.root, "the job's own files")
    refused(job, job.root, job.root / "report.json", "is a file")
    refused(job, tmp_path / "nowhere", output, "is missing")
    (sent / bench.names[1]).unlink()
    refused(job, sent, output, "block2.linear.ply' is missing")
    (sent / bench.names[1]).write_text("ply")
    refused(job, sent, output, "cut short")
    for stage in ("seed", "refine"):
        stripped = shutil.copytree(job.root, tmp_path / stage, ignore=shutil.ignore_patterns(stage))
        refused(Job(stripped), job.root, output, "no longer has the keyframes")


def test_an_interruption_leaves_earlier_results_whole(bench):
    def interrupt(event):
        if isinstance(event, Progress) and event.activity == "Retraining block 2 of 2":
            raise KeyboardInterrupt

    sent = bench.send(bench.original)
    before = {path: path.read_bytes() for path in sent.iterdir()}
    with pytest.raises(KeyboardInterrupt):
        retrain(bench.job, sent, sent, Settings(steps=5), interrupt)
    assert {path: path.read_bytes() for path in sent.iterdir()} == before


def test_the_command_retrains_every_shot_and_leaves_the_job_alone(longtake, job, tmp_path):
    before = {path: path.read_bytes() for path in job.root.rglob("*") if path.is_file()}
    outcome = longtake("retrain", job.root, "--splats", job.root, "-o", tmp_path, "--steps=20", "--memory-budget=2")
    fractions = [event["fraction"] for event in outcome.of("progress")]

    assert outcome.exit_code == 0
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    for name in job.report()["splat_files"]:
        assert count_in(tmp_path / name) == count_in(job.root / name)
        assert (tmp_path / name).read_bytes() != before[job.root / name]
    assert {path: path.read_bytes() for path in job.root.rglob("*") if path.is_file()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="uses a signal")
def test_the_command_can_be_cancelled(job, tmp_path):
    flags = "--splats", job.root, "-o", tmp_path, "--steps=1000000", "--json"
    line = [sys.executable, "-m", "longtake", "retrain", job.root, *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        next(event for event in process.stdout if "Retraining" in event)
        process.send_signal(signal.SIGINT)
        assert "cancelled" in process.stdout.readlines()[-1]
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())
