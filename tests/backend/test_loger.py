"""The network's surroundings: checkpoints, streaming, the memory budget and merging. Weights are seeded noise."""

import argparse
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from demo.prior import FLAWLESS, Flaws, simulated_windows
from demo.truth import pose_errors
from demo.walk import Walk
from demo.weights import synthetic_state, write_checkpoint
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.recipe import LogerRecipe, recipe_for
from longtake.job.settings import Settings
from longtake.job.task import Task
from longtake.loger import fast_weights, predict, stage
from longtake.loger.budget import bytes_needed, fitted_to
from longtake.loger.checkpoint import check_weights
from longtake.loger.loading import compile_layers, load_network, outline
from longtake.loger.merge import merged
from longtake.loger.precision import Precision
from longtake.loger.store import WindowStore
from longtake.loger.stream import predict_all
from longtake.loger.windows import model_size, spans
from longtake.pipeline import reconstruct

CPU = torch.device("cpu")
IMAGES = np.random.default_rng(0).integers(0, 256, (14, 28, 42, 3), np.uint8)
RECIPE = LogerRecipe(window=5, overlap=2, reset=3)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("weights") / "small.pt")


@pytest.fixture(scope="module")
def exact(checkpoint):
    return predict_all(load_network(checkpoint, CPU, Precision()), IMAGES, RECIPE)


def error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize("wrapped", [False, True])
def test_every_wrapping_of_a_checkpoint_loads(tmp_path, exact, prefix, wrapped):
    state = {prefix + name: tensor for name, tensor in synthetic_state().items()}
    torch.save({"model_state_dict": state, "epoch": 3} if wrapped else state, tmp_path / "weights")
    result = predict(tmp_path / "weights", IMAGES, window=5, overlap=2, reset=3, device="cpu", exact=True)
    np.testing.assert_equal(result, vars(exact))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: {**state, "extra": torch.zeros(1)}, "an unknown extra"),
        (lambda state: {name: each for name, each in state.items() if name != "pe_token_1"}, "lacks pe_token_1"),
        (lambda state: {**state, "conf_head.proj.bias": torch.zeros(3)}, "conf_head.proj.bias has the wrong shape"),
        (lambda state: {"model_state_dict": state, "options": argparse.Namespace()}, "could run code"),
        (lambda state: [1, 2], "not a table of weights"),
    ],
)
def test_a_checkpoint_must_match_exactly(tmp_path, spoil, cause):
    torch.save(spoil(synthetic_state()), tmp_path / "weights")
    with pytest.raises(InputError, match=cause):
        load_network(tmp_path / "weights", CPU, Precision())


def test_garbled_weights_are_named_unless_the_file_has_no_checksums(checkpoint, tmp_path):
    content, path = bytearray(checkpoint.read_bytes()), tmp_path / "weights.pt"
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="are damaged"):
        check_weights(path)
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(synthetic_state(), path)
    assert (check_weights(path), check_weights(checkpoint)) == (None, None)


@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_checkpoint_cut_short_is_named(checkpoint, tmp_path, share):
    (tmp_path / "short.pt").write_bytes(checkpoint.read_bytes()[: int(share * checkpoint.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        load_network(tmp_path / "short.pt", CPU, Precision())


@pytest.mark.parametrize("images", [IMAGES[:, :27], IMAGES / 255, IMAGES[..., 0], IMAGES[:0]])
def test_images_that_the_network_cannot_take_are_refused(checkpoint, images):
    with pytest.raises(InputError, match="multiples of 14"):
        predict(checkpoint, images, window=5, overlap=2, reset=0, device="cpu")


def test_chunks_do_not_change_the_result(checkpoint, exact, monkeypatch):
    monkeypatch.setattr(fast_weights, "CHUNK", 17)
    chunked = predict_all(load_network(checkpoint, CPU, Precision()), IMAGES, RECIPE)
    assert error(chunked.local_points, exact.local_points) < 1e-4


def test_half_precision_stays_near_the_exact_result(checkpoint, exact, device):
    network = load_network(checkpoint, device, Precision(torch.bfloat16, torch.bfloat16, torch.bfloat16))
    half = predict_all(network, IMAGES, RECIPE)
    assert 1e-4 < error(half.local_points, exact.local_points) < 0.1
    assert error(half.conf, exact.conf) < 0.1


def test_layers_compile_whole_and_once_for_each_kind(checkpoint, exact):
    graphs, network = [], load_network(checkpoint, CPU, Precision())

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    compile_layers(network, backend=backend, fullgraph=True)
    compiled = predict_all(network, IMAGES[:13], RECIPE)  # the last window is short

    assert error(compiled.local_points[:9], exact.local_points[:9]) < 1e-4
    assert 0 < len(graphs) <= 10  # for 38 functions


@given(st.integers(1, 300), st.integers(2, 70), st.data())
def test_windows_cover_every_frame(count, window, data):
    overlap = data.draw(st.integers(0, window - 1))
    windows = spans(count, LogerRecipe(window=window, overlap=overlap))
    kept = [frame for each in windows[:-1] for frame in each[: window - overlap]] + list(windows[-1])
    assert kept == list(range(count))
    assert len(windows) == 1 or overlap < len(windows[-1]) <= window


def test_full_hd_is_seen_at_the_article_s_size():
    assert model_size((1080, 1920), LogerRecipe.pixels) == (266, 476)


def test_an_interrupted_run_resumes_to_the_same_windows(checkpoint, tmp_path, monkeypatch):
    network, asked = load_network(checkpoint, CPU, Precision()), []
    monkeypatch.setattr(stage, "_SNAPSHOT_RATE", 1e18)
    whole, broken = (WindowStore(tmp_path / name, {}, RECIPE, len(IMAGES)) for name in ("whole", "broken"))
    whole.folder.mkdir()
    broken.folder.mkdir()

    def interrupt(done):
        if done > 0.6:  # in the third window of four
            raise KeyboardInterrupt

    stage.fill(whole, network, IMAGES.__getitem__, lambda done: None)
    with pytest.raises(KeyboardInterrupt):
        stage.fill(broken, network, IMAGES.__getitem__, interrupt)
    assert not broken.is_complete
    stage.fill(broken, network, lambda frame: asked.append(frame) or IMAGES[frame], lambda done: None)

    assert set(asked) == set(range(6, 14))
    assert not broken.snapshot.exists()
    for first, second in zip(whole.windows(), broken.windows(), strict=True):
        assert error(second.local_points, first.local_points) < 2e-3  # as stored, in half precision
        assert error(second.camera_poses, first.camera_poses) < 1e-4


def test_damaged_windows_are_predicted_again(checkpoint, tmp_path):
    network, store = load_network(checkpoint, CPU, Precision()), WindowStore(tmp_path, {}, RECIPE, len(IMAGES))
    stage.fill(store, network, IMAGES.__getitem__, lambda done: None)
    whole = store.paths[1].read_bytes()
    store.paths[1].write_bytes(whole[:999] + bytes(99) + whole[1098:])
    torch.save((3, {}, {}), store.snapshot)  # from after it

    assert store.drop_damaged() == [store.paths[1]]
    stage.fill(store, network, IMAGES.__getitem__, lambda done: None)
    assert store.paths[1].read_bytes() == whole


def test_the_window_shrinks_to_the_budget_and_no_further(checkpoint):
    network, recipe = outline(checkpoint, Precision()), LogerRecipe()
    need = bytes_needed(network, recipe, 500)
    assert fitted_to(need, network, recipe, 500) == fitted_to(need / 2, network, recipe, 20) == recipe
    assert bytes_needed(network, recipe, 50_000) == need

    shorter = fitted_to(need / 2, network, recipe, 500)
    assert bytes_needed(network, shorter, 500) <= need / 2
    assert bytes_needed(network, replace(shorter, window=shorter.window + 1), 500) > need / 2
    assert 4 <= shorter.overlap <= 6
    with pytest.raises(InputError, match="even with a window of 8"):
        fitted_to(need / 100, network, recipe, 500)


def test_robust_merging_ignores_a_bad_shared_frame():
    walk, recipe = Walk(frames=40), LogerRecipe(window=16, overlap=6, pixels=70 * 42)
    seams = replace(FLAWLESS, seam=Flaws.seam, seam_scale=Flaws.seam_scale)
    windows = list(simulated_windows(walk, list(range(40)), recipe, seams))
    windows[0].camera_poses[10] = windows[0].camera_poses[2]  # the first frame that the next window shares
    windows[0].local_points[10] *= 1.5

    def path_error(mode):
        path = np.concatenate([part.camera_poses for part in merged(windows, 40, recipe, mode)])
        return pose_errors(path, walk.world_from_camera)[1]

    assert path_error("robust") < 1e-4 < 0.1 < path_error("median")


@pytest.fixture(scope="module")
def nonsense(longtake, checkpoint, video, tmp_path_factory):
    job = tmp_path_factory.mktemp("nonsense") / "job"
    flags = "--preset=draft", "--until=refine", "--geometry=loger", "--window=8", "--overlap=2", "--stride=4"
    return job, flags, longtake("reconstruct", video, "-o", job, *flags, "--checkpoint", checkpoint)


def test_a_prior_of_nonsense_is_rejected_and_sfm_takes_over(nonsense, walk):
    job, _, outcome = nonsense
    report = json.loads((job / "report.json").read_text())

    assert outcome.exit_code == 0
    assert len(list(WindowStore.open(Job(job)).windows())) == 2
    assert (report["engine"], report["keyframes_solved"]) == ("sfm", 13)
    assert "rejected" in report["engine_reason"]
    assert report["engine_reason"] in report["warnings"]
    assert {event["stage"] for event in outcome.of("progress")} == {"frames", "geometry", "refine"}


def test_a_solved_job_needs_no_checkpoint_but_notices_another(longtake, nonsense, video, tmp_path):
    job, flags, _ = nonsense
    command = "reconstruct", video, "-o", job, *flags, "--checkpoint", tmp_path / "other.pt"
    assert (longtake(*command).exit_code, longtake(*command).stages_run) == (0, [])
    write_checkpoint(tmp_path / "other.pt", salt="other")
    assert longtake(*command).stages_run == ["geometry", "refine"]


def test_a_small_budget_shortens_the_window_with_a_notice(checkpoint, video, tmp_path):
    settings = Settings("draft", "loger", device="cpu", until="geometry", stride=4, checkpoint=str(checkpoint))
    recipe = recipe_for(settings)
    budget = bytes_needed(outline(checkpoint, Precision()), recipe.geometry.loger, 9) / 2**30  # less than any user's

    job = reconstruct(
        video, tmp_path, settings, recipe=replace(recipe, train=replace(recipe.train, memory_budget=budget))
    )

    assert (job.report()["loger_window"], len(WindowStore.open(job).paths)) == (9, 2)
    assert any("window is 9 keyframes instead of 64" in warning for warning in job.report()["warnings"])


def test_running_out_of_memory_shortens_the_window_too(checkpoint, video, tmp_path, monkeypatch):
    def fill(store, *others):
        if store.recipe.window > 10:
            raise torch.OutOfMemoryError

    settings = Settings(geometry="loger", checkpoint=str(checkpoint), stride=3, until="frames", device="cpu")
    job, events = reconstruct(video, tmp_path, settings), []
    monkeypatch.setattr(stage, "fill", fill)

    facts = stage.run(Task("loger", video, job, recipe_for(settings), "cpu", events.append))

    assert 8 <= facts["loger_window"] <= 10
    assert "Memory ran out" in str(events)


def test_auto_leaves_loger_alone_without_a_gpu(longtake, checkpoint, video, tmp_path):
    flags = "--until=geometry", "--preset=draft", "--stride=6", "--device=cpu"
    longtake("reconstruct", video, "-o", tmp_path, *flags, "--checkpoint", checkpoint)
    assert "no GPU" in json.loads((tmp_path / "report.json").read_text())["engine_reason"]
    assert not (tmp_path / "loger").exists()
