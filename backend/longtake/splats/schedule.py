"""Everything that changes as training goes on, as a function of the step."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from longtake.formats.cameras import Pinhole
from longtake.formats.harmonics import MAX_DEGREE
from longtake.job.recipe import TrainRecipe
from longtake.splats.gaussians import HARMONICS, LOG_SCALE, MEAN, OPACITY_LOGIT, QUATERNION, VIEW_DEPENDENT, table_width

# Learning rates at the first and last step, by the first column that they apply to.
_RATES = {
    MEAN: (5e-3, 6e-5),  # as a share of the Gaussian's reach
    LOG_SCALE: (0.13, 0.016),
    QUATERNION: (0.034, 5e-3),
    OPACITY_LOGIT: (0.2, 0.06),
    HARMONICS: (0.02, 4e-3),
    VIEW_DEPENDENT: (12e-3, 6e-3),
}
_SCALES = (0.25, 0.35, 0.5, 0.7)  # of reduced pictures, which take equal turns
_DEGREE_SHARE = 0.06  # of the steps, for each degree of harmonics
_COOLING = 0.3  # the last share of the steps, in which every rate also falls in a straight line
_BOLD_VISITS = 350  # steps that reach a Gaussian; with more, each is shorter, by the square root
_WELL_SEEN = 80  # views of a Gaussian; with fewer, colour that depends on the view would soon overfit
_LEAST_SIDE = 128  # pixels on the long side of a reduced picture
_SEARCHES = (0.03, 0.07, 0.12, 0.2, 0.3, 0.45, 0.65)  # for what is passing; the first comes before it has been learnt
_INTERVALS = (25, 900)  # the fewest and most steps between rounds
_ROUNDS = 15  # of densification


def decay(ends: tuple[float, float], progress: float) -> float:
    """Exponential, from the first of `ends` at progress 0 to the second at 1."""
    return ends[0] ** (1 - progress) * ends[1] ** progress


def coarse_to_fine(pinhole: Pinhole, progress: float, until: float) -> Pinhole:
    """Small pictures settle poses and large shapes from further off, in a fraction of the time."""
    if progress >= until:
        return pinhole
    least = _LEAST_SIDE / max(pinhole.width, pinhole.height)
    return pinhole.scaled(min(max(_SCALES[int(progress / until * len(_SCALES))], least), 1.0))


@dataclass(frozen=True)
class Schedule:
    recipe: TrainRecipe
    pinhole: Pinhole  # at the full training size
    steps: int
    seeds: int
    most_splats: int
    spacing: float  # the seeds' median distance apart
    sightings: float = _WELL_SEEN  # how many views see a typical Gaussian
    coverage: float = 1.0  # and their share of all
    start: float = 0.0  # above zero, it takes up splats that are already trained
    end: float = 1.0  # below one, only that share of the steps is taken

    @property
    def last(self) -> int:
        """The number of steps to take."""
        return ceil(self.end * self.steps)

    @property
    def longest_lesson(self) -> int:
        """Steps that may share one set of values."""
        return max(self.steps // 40, 1)

    def progress(self, step: int) -> float:
        return self.start + (1 - self.start) * step / max(self.steps - 1, 1)

    def pinhole_at(self, step: int) -> Pinhole:
        return coarse_to_fine(self.pinhole, self.progress(step), self.recipe.coarse_until)

    def degree(self, step: int) -> int:
        """Detail that depends on the view comes in late, or it would stand in for missing geometry."""
        if not self.recipe.pace:
            return MAX_DEGREE
        return min(int(max(self.progress(step) / _DEGREE_SHARE, step / 1000)), MAX_DEGREE)

    def rates(self, step: int) -> np.ndarray:
        """For each column in use."""
        rates = np.empty(table_width(self.degree(step)), np.float32)
        for column, ends in _RATES.items():
            rates[column:] = decay(ends, self.progress(step))
        rates[VIEW_DEPENDENT:] *= min(self.sightings / _WELL_SEEN, 1.0)
        boldness = min(_BOLD_VISITS / (self.coverage * self.steps), 1.0) ** 0.5
        return rates * self.recipe.pace * boldness * min((1 - self.progress(step)) / _COOLING + 0.05, 1.0)

    def longest_pose_step(self, step: int) -> float:
        return decay(self.recipe.pose_steps, self.progress(step)) if self.recipe.correct_poses else 0.0

    def depth_weight(self, step: int) -> float:
        return decay(self.recipe.depth_weights, self.progress(step))

    def seeks_passing(self, start: int, end: int) -> bool:
        """After the steps from `start` to before `end`."""
        return self.recipe.ignore_passing and any(start <= share * self.steps < end for share in _SEARCHES)

    def densifies(self, start: int, end: int) -> bool:
        """After the steps from `start` to before `end`, but never so late that new Gaussians have no time to settle."""
        interval = int(np.clip(self.recipe.densify_until * self.steps / _ROUNDS, *_INTERVALS))
        in_time = self.progress(start) < self.recipe.densify_until and end + interval <= self.steps
        return in_time and end // interval > start // interval

    def target_count(self, step: int) -> int:
        share = min(self.progress(step) / (0.9 * self.recipe.densify_until), 1.0)
        return int(self.seeds + (self.most_splats - self.seeds) * share)

    def work_done(self, step: int) -> float:
        """The share of the running time spent before `step`, roughly."""
        return float(np.interp(step, *self._work))

    @cached_property
    def _work(self) -> tuple[np.ndarray, np.ndarray]:
        steps = np.linspace(0, self.last, 100).astype(int)
        growth = np.minimum(steps / (self.steps * self.recipe.densify_until + 1), 1)
        costs = [(self.pinhole_at(step).width / self.pinhole.width) ** 2 for step in steps] + growth + 0.3
        spent = np.cumsum(costs) - costs[0]
        return steps, spent / spent[-1]
