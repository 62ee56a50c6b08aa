"""The network against outputs of its authors' code on synthetic weights.

The vectors are not in this repository: LOGER_VECTORS names their folder. Full size runs only with `-m full_size`.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from demo.weights import synthetic_state, write_checkpoint
from longtake.job.recipe import LogerRecipe
from longtake.loger import predict
from longtake.loger.blocks import rotary_table, rotated
from longtake.loger.fast_weights import newton_schulz
from longtake.loger.loading import checkpoint_shapes, load_network
from longtake.loger.merge import merged
from longtake.loger.network import FULL, SMALL, SPECIAL_TOKENS, Memory
from longtake.loger.precision import Precision
from longtake.loger.stream import predict_windows
from longtake.loger.windows import Prediction, at_model_size, model_size

if not os.environ.get("LOGER_VECTORS"):
    pytest.skip("LOGER_VECTORS is not set", allow_module_level=True)

FOLDER = Path(os.environ["LOGER_VECTORS"])
PUBLISHED_MERGES = {"LoGeR": "none", "LoGeR_star": "se3"}
VARIANTS = list(PUBLISHED_MERGES)
UNITS = np.load(FOLDER / "units.npz")
MODELS = {(size, each): np.load(FOLDER / f"{size}_{each}.npz") for size in ("small", "full") for each in VARIANTS}
CASES = [
    pytest.param(model, name, case, id="-".join((*model, name)), marks=[pytest.mark.full_size] * (model[0] == "full"))
    for model, vectors in MODELS.items()
    for name, case in json.loads(str(vectors["cases"])).items()
]


def error(actual, expected):
    actual = np.asarray(actual.float() if torch.is_tensor(actual) else actual)
    assert actual.shape == expected.shape
    return np.abs(actual - expected).max() / np.abs(expected).max()


def units(prefix):
    return [name.removeprefix(prefix) for name in UNITS if name.startswith(prefix)]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")

    def of(model):
        (size, variant), path = model, folder / "_".join(model)
        shape, salt = {"small": SMALL, "full": FULL}[size], str(MODELS[model]["salt"])
        return path if path.exists() else write_checkpoint(path, variant, shape, salt)

    yield of
    for path in folder.iterdir():  # 5 GB each at full size
        path.unlink()


@pytest.fixture(scope="module")
def network(checkpoint):
    return load_network(checkpoint(("small", "LoGeR")), torch.device("cpu"), Precision())


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_keys_are_those_of_the_published_files(variant):
    rows = [line.split("\t") for line in (FOLDER / f"state_dict_{variant}.tsv").read_text().splitlines()[1:]]
    shapes = {name: tuple(map(int, shape.split(","))) for name, shape, _ in rows}
    assert checkpoint_shapes(FULL, pre_norm=variant == "LoGeR") == shapes


def test_synthetic_weights():
    state = synthetic_state("LoGeR", SMALL, str(MODELS["small", "LoGeR"]["salt"]))
    for name in units("weights/"):
        np.testing.assert_equal(state[name].flatten()[:8].numpy(), UNITS[f"weights/{name}"])


def test_sizes_and_resizing():
    for *source, width, height in UNITS["sizes"].tolist():
        assert model_size(source, 255_000) == (width, height)
    assert np.abs(at_model_size(UNITS["resize/input"], (56, 28)).astype(int) - UNITS["resize/output"]).max() <= 1


@pytest.mark.parametrize("name", units("norm/"))
def test_norms(network, name):
    expected = UNITS[f"norm/{name}"]
    assert (
        error(network.get_submodule(name)(torch.tensor(UNITS["norm_input"][:, : expected.shape[1]])), expected) < 1e-5
    )


@pytest.mark.parametrize("grid", units("pos_embed/"))
def test_the_position_table(network, grid):
    table = network.encoder.positions(tuple(map(int, grid.split("x"))))
    assert error(table[:, :4], UNITS[f"pos_embed/{grid}"][1:]) < 1e-5


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.01)])
def test_the_rotary_embedding(dtype, tolerance):
    table = rotary_table(torch.tensor(UNITS["rope/pos"]), 64, getattr(torch, dtype))
    vectors = torch.tensor(UNITS["rope/x"]).to(getattr(torch, dtype))[:, None]
    assert error(rotated(vectors, table)[:, 0], UNITS[f"rope/{dtype}"]) < tolerance


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
def test_newton_schulz(dtype, tolerance):
    wide, tall = (torch.tensor(UNITS[f"ns/{shape}/input"]).to(getattr(torch, dtype)) for shape in ("wide", "tall"))
    assert error(newton_schulz(wide), UNITS[f"ns/wide/{dtype}"]) < tolerance
    assert error(newton_schulz(tall.mT).mT, UNITS[f"ns/tall/{dtype}"]) < tolerance


@pytest.mark.parametrize("mode", sorted({name.partition("/")[0] for name in units("merge/") if name[:2] != "in"}))
def test_merging(mode):
    raw = [[UNITS[f"merge/in{number}/{name}"] for name in ("camera_poses", "local_points")] for number in range(5)]
    windows = [Prediction(poses, points, points[..., 0]) for poses, points in raw]
    parts = list(merged(windows, 15, LogerRecipe(window=5, overlap=2, reset=2), mode.removesuffix("_reset2")))
    points = np.concatenate([part.raw.local_points * part.similarity.scale for part in parts])
    expected = UNITS[f"merge/{mode}/local_points"]

    assert error(np.concatenate([part.camera_poses for part in parts]), UNITS[f"merge/{mode}/camera_poses"]) < 1e-5
    np.testing.assert_equal(np.isfinite(points), np.isfinite(expected))
    assert error(points[np.isfinite(points)], expected[np.isfinite(expected)]) < 1e-5


@pytest.mark.parametrize("variant", VARIANTS)
def test_activations(checkpoint, variant):
    """The first name that differs shows where a fault is."""
    vectors, memory, seen = MODELS["small", variant], Memory(), {}
    network = load_network(checkpoint(("small", variant)), torch.device("cpu"), Precision())

    def tap(layer, method, output=None, input=None):
        original = getattr(layer, method)

        def recorded(tokens, *others):
            result = original(tokens, *others)
            keep = seen.setdefault if "encoder" in str(input or output) else seen.__setitem__  # it runs a window ahead
            keep(input, tokens), keep(output, result)
            return result

        setattr(layer, method, recorded)

    tap(network.encoder.blocks, "forward", input="encoder_in")
    tap(network.encoder, "forward", "encoder_out")
    tap(network.decoder[0], "before", input="decoder_in")
    stacks = {
        "block": (network.decoder, "after"),
        "ttt": (network.ttt_layers, "forward"),
        "swa": (network.swa_layers, "after"),
    }
    for name, (layers, method) in stacks.items():
        for index, layer in enumerate(layers):
            tap(layer, method, f"{name}{index}")
    for name in ("point_decoder", "conf_decoder", "camera_decoder"):
        tap(getattr(network, name), "forward", name)
    tap(network.camera_head.fc_rot, "forward", "fc_rot")

    windows = predict_windows(network, vectors["images"].__getitem__, 15, LogerRecipe(window=5, overlap=2), memory)
    for prefix, _ in zip(("tap/w0/", "tap/w1/"), windows, strict=False):
        seen |= {f"ttt0_w{number}": each for number, each in enumerate(memory.fast_weights[0])}
        seen |= {f"swa0_{name}": each[0].transpose(0, 1) for name, each in zip("kv", memory.caches[0], strict=True)}
        for name in (key.removeprefix(prefix) for key in vectors if key.startswith(prefix)):
            expected = vectors[prefix + name][:, SPECIAL_TOKENS if name.endswith("_decoder") else 0 :]
            assert error(seen[name].reshape(expected.shape), expected) < 1e-4, prefix + name


@pytest.mark.parametrize(("model", "name", "case"), CASES)
def test_predictions(checkpoint, device, model, name, case):
    vectors, exact = MODELS[model], case["ns"] == "float32"
    if not exact and device.type == "cuda":
        pytest.skip("the vectors do not cover half-precision products")
    images = vectors["images"][: case["frames"]]
    merge = case["scale_mode"] if case["merge"] == "sim3" else case["merge"]
    result = predict(
        checkpoint(model),
        images.swapaxes(1, 2) if case["transpose"] else images,
        **{key: case[key] for key in ("window", "overlap", "reset")},
        device=device.type,
        exact=exact,
        merge=None if merge == PUBLISHED_MERGES[model[1]] else merge,
        base_rate=case["base_lr"],
        test_time_training=case["ttt"],
        sliding_attention=case["swa"],
    )

    poses, every = result["camera_poses"], np.s_[:, :: case["stride"], :: case["stride"]]
    actual = {"local_points": result["local_points"][every], "conf": result["conf"][every]}
    if exact:
        points = np.einsum("nij,nhwj->nhwi", poses[:, :3, :3], actual["local_points"]) + poses[:, None, None, :3, 3]
        actual |= {"camera_poses": poses, "points": points}
    errors = {key: error(values, vectors[f"{name}/{key}"]) for key, values in actual.items()}
    print(f"worst error {max(errors.values()):.1e}")
    assert all(each < ({"small": 1e-4, "full": 3e-4}[model[0]] if exact else 0.1) for each in errors.values()), errors
