"""Several jobs, of which any may fail: one after another here, or all at once on a cluster."""

from dataclasses import replace
from pathlib import Path
from threading import Lock

from longtake.job.errors import DONE, LongtakeError
from longtake.job.events import BatchFinished, Event, Failed, Listener, Progress
from longtake.job.settings import Settings
from longtake.pipeline import reconstruct
from longtake.worker import Runner, Workers


def reconstruct_all(jobs: dict[Path, Path], settings: Settings, emit: Listener, preview: bool = False) -> int:
    """`jobs` are folders with their inputs. Returns the highest exit code."""
    if settings.cluster:
        failures = _on_cluster(jobs, settings, emit, preview)
    else:
        failures = [_attempt(input, job, settings, emit, Workers(), preview) for job, input in jobs.items()]
    if len(jobs) > 1:
        inputs = dict(zip(map(str, jobs.values()), failures, strict=True))
        failed = {input: failure.message for input, failure in inputs.items() if failure}
        emit(BatchFinished([input for input in inputs if input not in failed], failed))
    return max(failure.exit_code if failure else DONE for failure in failures)


def _attempt(
    input: Path, job: Path, settings: Settings, emit: Listener, runner: Runner, preview: bool
) -> Failed | None:
    try:
        reconstruct(input, job, settings, emit, runner=runner, preview=preview)
    except (LongtakeError, OSError) as error:
        emit(failure := Failed.of(error))
        return failure
    return None


def _on_cluster(jobs: dict[Path, Path], settings: Settings, emit: Listener, preview: bool) -> list[Failed | None]:
    """The events of several jobs are told a job at a time, as each ends, which is too late for previews.

    Progress is that of them all.
    """
    from longtake.cluster import Cluster, at_once, connected

    runners, done, lock = {job: Cluster() for job in jobs}, dict.fromkeys(jobs, 0.0), Lock()
    is_cancelled = False

    def one(job: Path) -> Failed | None:
        held: list[Event] = []

        def hear(event: Event) -> None:
            with lock:
                if isinstance(event, Progress):
                    done[job] = event.fraction
                    emit(replace(event, fraction=sum(done.values()) / len(done), seconds_left=None))
                else:
                    held.append(event)

        failure = _attempt(jobs[job], job, settings, hear, runners[job], preview=False)
        with lock:
            done[job] = 1.0
            for event in () if is_cancelled else held:
                emit(event)
        return failure

    def cancel() -> None:
        nonlocal is_cancelled
        is_cancelled = True
        for runner in runners.values():
            runner.close()

    with connected(settings.cluster):
        if len(jobs) > 1:
            return at_once(one, jobs, cancel)
        return [_attempt(input, job, settings, emit, runners[job], preview) for job, input in jobs.items()]
