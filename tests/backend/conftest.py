import json
import os
import subprocess
import sys
from dataclasses import dataclass

import hypothesis
import pytest
import torch

from demo.campus import Campus
from demo.truth import write_data_set
from demo.walk import Walk
from pretend_card import card

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_downloads(tmp_path_factory):
    """A checkpoint that the developer has downloaded must not change what `auto` does."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.delenv("HF_HUB_CACHE", raising=False)
        yield


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    return torch.device(request.param)


@pytest.fixture
def triton_device():
    """The GPU, or else a pretend one, where Triton's interpreter runs the same kernels slowly."""
    pytest.importorskip("triton")
    with card(interprets=True):
        yield torch.device("cuda")


@dataclass
class Outcome:
    exit_code: int
    events: list[dict]

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def stages_run(self):
        return [event["stage"] for event in self.of("stage_finished") if not event["skipped"]]


@pytest.fixture(scope="session")
def longtake():
    """Runs the command line with --json; every line that it prints must be an event."""

    def run(command, *arguments, cwd=None):
        line = [sys.executable, "-m", "longtake", command, "--json", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, cwd=cwd, timeout=900)
        assert "Traceback" not in done.stderr
        return Outcome(done.returncode, [json.loads(line) for line in done.stdout.splitlines()])

    return run


@pytest.fixture(scope="session")
def walk():
    return Walk(320, 180, frames=48, degrees=50, distortion=-0.08)


@pytest.fixture(scope="session")
def video(walk, tmp_path_factory):
    return walk.write_video(tmp_path_factory.mktemp("footage") / "-<b>café 散歩's.mp4")


@pytest.fixture(scope="session")
def data_set(tmp_path_factory):
    """Small, and already solved, for tests of training alone."""
    walk = Campus(112, 63, frames=48, rate=2)
    return write_data_set(tmp_path_factory.mktemp("solved") / "walk", walk, walk.world_from_camera, 100)
