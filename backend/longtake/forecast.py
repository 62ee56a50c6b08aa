"""How long a job still has to run: a rough cost for each stage, corrected by the pace seen so far."""

import os
import time
from typing import Any

from longtake.job.events import Progress
from longtake.job.recipe import Recipe

# Rough costs on the machines of docs/benchmarks.md.
_CPU_STEP = 0.25  # core-seconds a megapixel
_GPU_STEP = 0.002  # seconds
_CPU_NETWORK = 50.0  # core-seconds a keyframe
_GPU_NETWORK = 0.03  # seconds
_KEYFRAME = {"geometry": 8e-5, "refine": 2e-5, "seed": 1e-5}  # core-seconds a feature


def expected_seconds(stage: str, recipe: Recipe, facts: dict[str, Any], device: str) -> float:
    """For a stage after the first, from the facts of the first."""
    cores = (os.cpu_count() or 1) ** 0.75  # the serial parts grow in weight with the cores
    if stage == "loger":
        return 20 + facts["keyframes"] * (_GPU_NETWORK if device != "cpu" else _CPU_NETWORK / cores)
    if stage != "train":
        return 1 + _KEYFRAME[stage] * recipe.geometry.features * facts["keyframes"] / cores
    width, height = facts["training_size"]
    step = _GPU_STEP if device == "cuda" else _CPU_STEP * width * height / 1e6 / cores
    return 5 + step * recipe.train.steps.at(facts["keyframes"])


class Forecast:
    """Turns the progress of single stages into that of the job."""

    def __init__(self) -> None:
        self.expected: dict[str, float] = {}  # seconds for each stage that has not finished, once known
        self._stage, self._fraction = "", 0.0
        self._updated = self._stage_began = time.monotonic()

    def of_job(self, progress: Progress) -> Progress:
        now = time.monotonic()
        interval, self._updated = now - self._updated, now
        if progress.fraction == 0 or progress.stage != self._stage:  # loading and compiling say nothing of the pace
            self._stage, self._stage_began = progress.stage, now
        if progress.stage not in self.expected:  # the length of the rest depends on what this stage finds
            self._fraction = max(self._fraction, 0.03 * progress.fraction)
            return Progress(progress.stage, progress.activity, self._fraction)
        # The expected pace counts for as much as having watched a tenth of the stage.
        total = (now - self._stage_began + 0.1 * self.expected[progress.stage]) / (progress.fraction + 0.1)
        later = sum(seconds for stage, seconds in self.expected.items() if stage != progress.stage)
        left = total * (1 - progress.fraction) + later
        self._fraction += (1 - self._fraction) * interval / (interval + left + 1e-9)
        return Progress(progress.stage, progress.activity, self._fraction, left)
