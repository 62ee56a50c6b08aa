"""What a stage is handed when it runs."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from longtake.job.events import Listener, Notice, Progress
from longtake.job.folder import Job
from longtake.job.ledger import Part
from longtake.job.recipe import Recipe

T = TypeVar("T")
Facts = dict[str, Any]
OnProgress = Callable[[float], None]  # takes the share of some work that is done


@dataclass
class Task:
    stage: str
    input: Path
    job: Job
    recipe: Recipe
    device: str
    emit: Listener
    part: Part | None = None  # of the train stage
    preview: bool = False  # whether training shows its splats as it goes

    @property
    def output(self) -> Path:
        """Where the stage leaves its results."""
        return self.job.workspace(self.stage)

    def warn(self, message: str) -> None:
        self.emit(Notice(message))

    def begin(self, activity: str, start: float, end: float) -> OnProgress:
        """Announce an activity that spans part of the stage, and return the way to report on it."""
        report = throttled(lambda done: self.emit(Progress(self.stage, activity, start + (end - start) * done)))
        report(0.0)
        return report


def throttled(on_progress: OnProgress) -> OnProgress:
    """Passes on a few reports a second, however many it gets."""
    next_report = 0.0

    def report(done: float) -> None:
        nonlocal next_report
        if time.monotonic() >= next_report:
            next_report = time.monotonic() + 0.2
            on_progress(min(done, 1.0))

    return report


def counted(items: Iterable[T], total: int, on_progress: OnProgress) -> Iterator[T]:
    """Pass `items` through, reporting how many of `total` have been dealt with."""
    for done, item in enumerate(items, 1):
        yield item
        on_progress(done / max(total, 1))


class Meter:
    """One bar for work of several parts. It never goes back, even if work is done again."""

    def __init__(self, on_progress: OnProgress, total: float) -> None:
        self._on_progress, self._total, self._begun, self._done = on_progress, total, 0.0, 0.0

    def part(self, amount: float) -> OnProgress:
        """The way to report on the next `amount` of the total."""
        start, self._begun = self._begun, self._begun + amount

        def report(done: float) -> None:
            self._done = max(self._done, start + amount * done)
            self._on_progress(self._done / self._total)

        return report
