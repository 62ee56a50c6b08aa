"""A trainer's state on disk. It is written a column at a time, so that it never needs a second copy in memory."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from longtake.job import arrays
from longtake.job.folder import replacing
from longtake.job.task import OnProgress
from longtake.splats.gaussians import OPACITY_LOGIT
from longtake.splats.trainer import Trainer


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    is_stopping: Callable[[], bool]

    def run(self, trainer: Trainer, on_progress: OnProgress) -> None:
        """Train from where it was left, until the end or a request to stop."""
        if self.path.exists():
            self.restore(trainer)
        saved_at = time.monotonic()
        for done in trainer.lessons():
            on_progress(done)
            is_stopping = self.is_stopping()
            if is_stopping or time.monotonic() - saved_at > trainer.schedule.recipe.checkpoint_seconds:
                with replacing(self.path) as temporary:
                    arrays.write(temporary, _state(trainer))
                saved_at = time.monotonic()
            if is_stopping:
                return

    def restore(self, trainer: Trainer) -> None:
        """If the schedule now allows fewer Gaussians, the frozen ones go first, and then the faintest."""
        population = trainer.population
        with np.load(self.path) as saved:
            worth = saved[f"table.{OPACITY_LOGIT}"] - 1e3 * saved["frozen.0"]
            rows = np.sort(np.argsort(-worth)[: trainer.schedule.most_splats])
            population.select(torch.zeros(len(rows), dtype=torch.long, device=population.table.device))
            for name, column in population.columns():
                column.copy_(torch.from_numpy(saved[name][rows]))
            for name, values in trainer.poses.state().items():
                values[:] = saved[f"poses.{name}"]
            trainer.history = [saved["history"]]
            trainer.mask_out(dict(zip(saved["masked"].tolist(), saved["masks"], strict=True)))


def _state(trainer: Trainer) -> Iterator[tuple[str, np.ndarray]]:
    yield from ((name, column.contiguous().cpu().numpy()) for name, column in trainer.population.columns())
    yield from ((f"poses.{name}", values) for name, values in trainer.poses.state().items())
    yield "history", np.concatenate(trainer.history)
    yield "masked", np.array(list(trainer.masks), int)
    yield "masks", np.array(list(trainer.masks.values()))
