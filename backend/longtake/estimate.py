"""`longtake estimate`: the time and disk space that a job would take, from a few glimpses of its footage."""

import shutil
import time
from itertools import islice
from pathlib import Path

import numpy as np

from longtake import disk
from longtake.forecast import expected_seconds
from longtake.job.events import Estimate
from longtake.job.recipe import FramesRecipe, recipe_for
from longtake.job.settings import STAGES, Settings
from longtake.loger.checkpoint import find_checkpoint
from longtake.video.images import fitted
from longtake.video.inputs import Input
from longtake.video.motion import measure
from longtake.video.selection import select_keyframes
from longtake.video.sources import open_source
from longtake.video.stretch import Stretch
from longtake.worker import NETWORK

_GLIMPSES, _GLIMPSE = 4, 24  # and frames in each


def estimate(path: Path, settings: Settings) -> Estimate:
    footage, recipe = Input.at(path), recipe_for(settings)
    source = Stretch(footage, recipe.frames)
    frames, size = source.expected_frames, fitted(source.size, recipe.frames.long_side)
    share, frame_seconds = _glimpse(footage, recipe.frames, frames)
    if stride := recipe.frames.stride or bool(footage.model):
        share = 1 / stride
    keyframes = round(share * frames) + 1

    # Asking PyTorch for the card would take longer than all of this.
    device = "cuda" if settings.device != "cpu" and shutil.which("nvidia-smi") else "cpu"
    stages = STAGES[1 : STAGES.index(settings.until) + 1]
    has_network = settings.geometry == "auto" and device == "cuda" and find_checkpoint(settings.checkpoint)
    network = (NETWORK,) * bool(stages and not footage.model and (has_network or settings.geometry == "loger"))
    facts = {"keyframes": keyframes, "training_size": size}
    seconds = frame_seconds * frames + sum(expected_seconds(each, recipe, facts, device) for each in network + stages)
    needed = disk.least_bytes(("frames", *stages), recipe, size, keyframes)
    return Estimate(str(path), source.whole.expected_frames, seconds, round(needed))


def _glimpse(footage: Input, recipe: FramesRecipe, frames: int) -> tuple[float, float]:
    """The share of the frames that become keyframes, and the seconds that a frame takes."""
    seen = kept = seconds = 0.0
    for start in np.linspace(0, max(frames - _GLIMPSE, 0), min(frames // _GLIMPSE, _GLIMPSES) or 1):
        source = open_source(footage)
        source.skip_roughly(recipe.start + int(start))
        began = time.monotonic()
        glimpse = list(measure(islice(source.frames(), _GLIMPSE), source.size))
        seconds += time.monotonic() - began
        if len(glimpse) > 1:
            seen += len(glimpse) - 1
            kept += max(len(list(select_keyframes(iter(glimpse), recipe.spacing))) - 1.3, 0)  # without the two ends
    return kept / (seen or 1), seconds / (seen or 1)
