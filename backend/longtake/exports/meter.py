"""One bar of progress for an export of several parts."""

from longtake.job.events import Listener, Progress
from longtake.job.task import OnProgress, throttled


class Meter:
    def __init__(self, activity: str, total: float, emit: Listener) -> None:
        self._report = throttled(lambda done: emit(Progress("export", activity, done)))
        self._total, self._begun = total, 0.0
        self._report(0.0)

    def part(self, amount: float) -> OnProgress:
        """The way to report on the next `amount` of the total."""
        start, self._begun = self._begun, self._begun + amount
        return lambda done: self._report((start + amount * done) / self._total)
