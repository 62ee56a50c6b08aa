"""One bar of progress for an export of several parts."""

from longtake.job.events import Listener, Progress
from longtake.job.task import OnProgress, throttled


def announce(activity: str, emit: Listener) -> OnProgress:
    """Returns the way to report on it."""
    report = throttled(lambda done: emit(Progress("export", activity, done)))
    report(0.0)
    return report


class Meter:
    """Never goes back, even if work is done again."""

    def __init__(self, on_progress: OnProgress, total: float) -> None:
        self._on_progress, self._total, self._begun, self._done = on_progress, total, 0.0, 0.0

    def part(self, amount: float) -> OnProgress:
        """The way to report on the next `amount` of the total."""
        start, self._begun = self._begun, self._begun + amount

        def report(done: float) -> None:
            self._done = max(self._done, start + amount * done)
            self._on_progress(self._done / self._total)

        return report
