"""The bar of progress of an export."""

from longtake.job.events import Listener, Progress
from longtake.job.task import OnProgress, throttled


def announce(activity: str, emit: Listener) -> OnProgress:
    """Returns the way to report on it."""
    report = throttled(lambda done: emit(Progress("export", activity, done)))
    report(0.0)
    return report
