"""What the commands do with splats under `--device cuda`, on the GPU or else on a pretend card."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from demo.hazards import exposed, swing, with_figures
from demo.walk import Walk, write_video
from longtake.exports.command import export
from longtake.formats.mesh import Mesh
from longtake.formats.splats import Splats, count_in
from longtake.job.events import Notice, Preview
from longtake.job.folder import Job
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.splats import device, memory, previews, rehearsal, self_test, stage
from longtake.splats.gaussians import by_columns
from longtake.splats.render import render_frames
from longtake.splats.retraining.command import retrain
from longtake.splats.scenery import Scenery
from longtake.video.images import read_image, write_image
from longtake.worker import DEVICE_CHECK, REHEARSAL, WITH_TORCH, Workers
from pretend_card import Refused, card, pretend_card

pytest.importorskip("triton")
SETTINGS = Settings("draft", "sfm", holdout=12, steps=200, max_splats=6000, blocks=2, device="cuda")


class InThisProcess(Workers):
    """For the tasks that use the card."""

    has_rehearsed = False

    def expect(self, stages):
        super().expect([stage for stage in stages if stage not in WITH_TORCH])
        if REHEARSAL in stages:
            with card():
                rehearsal.run()
            self.has_rehearsed = True

    def run(self, task, emit):
        if task.stage not in (DEVICE_CHECK, "train"):
            return super().run(task, emit)
        with card():
            return (stage if task.part else device).run(replace(task, emit=emit)), []


@pytest.fixture(scope="module", autouse=True)
def small_card():
    """So that photos are streamed, and previews and scenery must choose among the splats."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "claim_gpu_memory", lambda budget: 600 * 288 * 162 + 6e6)
        patch.setattr(previews, "_MOST", 500)
        yield


@pytest.fixture(scope="module")
def events():
    return []


@pytest.fixture(scope="module")
def job(events, tmp_path_factory):
    """Of footage with an exposure swing, a passer-by and a mask; stopped in its first block, and taken up again."""
    folder, walk = tmp_path_factory.mktemp("on_the_card"), Walk(288, 162, frames=24, degrees=60)
    pictures = (exposed(with_figures(walk.image(n), walk, n, 1)[0], swing(n, walk.frames)) for n in range(walk.frames))
    video, job = write_video(folder / "walk.mp4", pictures), Job(folder / "job")
    (folder / "masks").mkdir()
    for frame in range(walk.frames):
        write_image(folder / "masks" / f"{frame}.png", np.pad(np.full((150, 288), 255, np.uint8), ((0, 12), (0, 0))))

    def stop(event):
        events.append(event)
        if isinstance(event, Preview) and any("block 1 of" in getattr(each, "activity", "") for each in events):
            job.set_stopping(True)

    for listener in (stop, events.append):
        settings = replace(SETTINGS, masks=str(folder / "masks"))
        reconstruct(video, job.root, settings, listener, runner=InThisProcess(), preview=True)
    return job


def test_blocks_are_trained_shown_resumed_mended_and_scored(job, events):
    report = job.report()
    assert "CPU" not in report["device"]
    assert any("goes on from where it was left" in each.message for each in events if isinstance(each, Notice))
    assert report["blocks"] == [2]
    assert report["holdout_psnr"] > 19
    assert {each.block for each in events if isinstance(each, Preview)} == {0, 1}


def test_the_articles_recipe_trains_a_whole_shot(data_set, tmp_path):
    settings = Settings("article", "sfm", holdout=24, steps=100, max_splats=2000, blocks=1, device="cuda")
    assert reconstruct(data_set, tmp_path, settings, runner=(workers := InThisProcess())).report()["holdout_psnr"] > 19
    assert workers.has_rehearsed


def test_render_draws_what_the_cpu_draws(job, tmp_path):
    with card():
        render_frames(job, tmp_path / "card", [7], "cuda", id)
    render_frames(job, tmp_path / "cpu", [7], "cpu", id)
    on_card, on_cpu = (read_image(tmp_path / each / "000007.png").astype(int) for each in ("card", "cpu"))
    assert np.abs(on_card - on_cpu).mean() < 0.5 < on_cpu.std()


def test_loaded_splats_need_no_copy_to_be_drawn(job):
    with card():
        paths = [job.root / name for name in job.report()["splat_files"]]
        table = Scenery(np.eye(4)[None], torch.device("cuda")).load(paths, 99).table
        assert (len(table), by_columns(table).data_ptr()) == (99, table.data_ptr())


def test_splats_are_refitted_for_other_viewers(job, tmp_path):
    with card():
        export(job, tmp_path / "all.ply", "splats", None, "srgb", None, "cuda", id)
    assert count_in(tmp_path / "all.ply") == job.report()["gaussians"]


def test_a_mesh_is_made(job, tmp_path):
    with card():
        export(job, tmp_path / "mesh.ply", "mesh", None, "srgb", None, "cuda", id)
    assert len(Mesh.read(tmp_path / "mesh.ply")) > 100


def test_edited_splats_are_retrained(job, tmp_path):
    names = job.report()["splat_files"]
    for name in names:
        splats = Splats.read(job.root / name)
        splats[splats.means[:, 2] < np.quantile(splats.means[:, 2], 0.8)].write(tmp_path / name)
    with card():
        retrain(job, tmp_path, tmp_path / "out", Settings(steps=20, device="cuda"), id)
    for name in names:
        edited, again = (Splats.read(folder / name) for folder in (tmp_path, tmp_path / "out"))
        assert np.array_equal(again.means, edited.means)
        assert not np.array_equal(again.harmonics, edited.harmonics)


def test_the_doctor_draws_on_the_card(capsys):
    with card():
        self_test.main()
    assert "CPU" not in capsys.readouterr().out


def test_the_pretend_card_refuses_what_cuda_does():
    host = torch.ones(3)
    with pretend_card():
        ours = host.to("cuda")
        assert (ours[torch.tensor([0])] * host[0]).cpu().numpy() == [1]
        for mistake in (
            lambda: ours + host,
            lambda: np.exp(ours[1:]),
            lambda: host[ours > 0],
            lambda: torch.stack([ours[0], host[0]]),
            lambda: ours.long() @ ours.long(),
            lambda: ours.__setitem__(ours > 0, host),
        ):
            with pytest.raises(Refused):
                mistake()
