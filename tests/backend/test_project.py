"""The lines that the layout draws, and the things that are stated in two places."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from docs.settings_page import PAGE, settings_page
from longtake import __version__
from longtake.worker import _MODULES

ROOT = Path(__file__).parents[2]


def modules_in(*folders):
    paths = (path for folder in folders for path in (ROOT / "backend" / "longtake" / folder).rglob("[!_]*.py"))
    return [".".join(path.relative_to(ROOT / "backend").with_suffix("").parts) for path in paths]


@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        (
            [*modules_in("job", "formats"), "longtake.loger.checkpoint"],
            {"av", "cv2", "filelock", "huggingface_hub", "numba", "pycolmap", "scipy", "torch"},
        ),
        (modules_in("video", "geometry"), {"torch"}),
        (modules_in("splats", "loger"), {"av", "pycolmap"}),
        (["longtake.cli"], {"numpy"}),
    ],
    ids=["light modules", "geometry", "training", "command line"],
)
def test_imports_stay_on_their_side(modules, forbidden):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not forbidden & set(loaded)


@pytest.mark.parametrize("stage", ["geometry", "refine", "seed"])
def test_a_worker_can_write_masks_whichever_stage_it_loads_first(stage):
    code = f"import sys, {_MODULES[stage]}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert loaded.index("cv2") < loaded.index("pycolmap")


def test_the_manifest_names_this_version():
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text())
    assert manifest["version"] == __version__
    assert manifest["wheels"] == [f"./wheels/longtake-{__version__}-py3-none-any.whl"]


def test_the_settings_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == settings_page(), "run: python3 run.py backend -m docs.settings_page"


def test_doctor_names_the_device(longtake):
    outcome = longtake("doctor")
    assert outcome.exit_code == 0
    assert " on " in outcome.of("notice")[-1]["message"]
