"""Light copies of a block's splats while it trains, for a front end to show."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from torch import Tensor

from longtake.formats.splats import write_chunks
from longtake.job.events import Preview
from longtake.job.folder import replacing
from longtake.job.previews import previews_folder
from longtake.job.task import Task
from longtake.splats.densify import is_healthy
from longtake.splats.gaussians import VIEW_DEPENDENT, Gaussians
from longtake.splats.population import Population

_MOST = 300_000  # splats
_SHARE = 0.015  # of the time
_SOONEST = 1.0  # seconds after the last
_KEPT = 2  # files of a block, so that a reader can finish the one that it began
_ROUNDS = 4  # of handing on the chances that exceed certainty


@dataclass
class Previews:
    """Each is a new file: a reader opens one several times, and on Windows an open one cannot be replaced."""

    task: Task
    shot: int
    block: int
    is_own: Callable[[Population], Tensor] = lambda population: ~population.frozen  # [N]
    _due: float = 0.0

    def offer(self, population: Population) -> None:
        """Show it, if the time since the last has paid for that one."""
        if self.task.preview and (began := time.monotonic()) >= self._due:
            self.show(population.gaussians, population.reach, self.is_own(population))
            self._due = began + max((time.monotonic() - began) / _SHARE, _SOONEST)

    def show(self, gaussians: Gaussians, reach: Tensor, is_own: Tensor) -> None:
        base, folder = Gaussians(gaussians.table[:, :VIEW_DEPENDENT]), previews_folder(self.task.job)
        rows = (is_own & is_healthy(base)).nonzero().squeeze(1)
        gaussians, stem = sample(base, rows, reach, _MOST), f"{self.shot}.{self.block}"
        with suppress(OSError):  # training matters more
            folder.mkdir(exist_ok=True)
            numbers = sorted(int(each.suffixes[1][1:]) for each in folder.glob(f"{stem}.*.ply"))
            with replacing(path := folder / f"{stem}.{max(numbers, default=0) + 1}.ply") as temporary:
                write_chunks(temporary, len(gaussians), gaussians.chunks())
            self.task.emit(Preview(str(path), self.shot, self.block, self.task.recipe.train.blend))
            for number in reversed(numbers[: 1 - _KEPT]):
                (folder / f"{stem}.{number}.ply").unlink()


def sample(gaussians: Gaussians, rows: Tensor, reach: Tensor, most: int) -> Gaussians:
    """At `most` so many of the `rows`, which together cover as much.

    Those that look larger are likelier, and each is widened to stand in for those left out. Rows lie along a curve
    through space, so taking them at even steps leaves no holes, and needs no random numbers.
    """
    if len(rows) <= most:
        return Gaussians(gaussians.table[rows])
    scales = gaussians.log_scales[rows]
    areas = (scales.sum(1) - scales.amin(1)).exp() / reach[rows].square()
    chances = (areas * gaussians.opacity_logits[rows].sigmoid()).double().sqrt()
    for _ in range(_ROUNDS):
        chances = (chances * (most / chances.sum())).clamp_max(1)
    is_taken = chances.cumsum(0).floor().diff(prepend=chances.new_zeros(1)) > 0
    taken = Gaussians(gaussians.table[rows[is_taken]])
    taken.log_scales.sub_(0.5 * chances[is_taken, None].log().float())
    return taken
