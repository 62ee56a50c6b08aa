"""One command at a time works in a job."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from longtake.job.errors import InputError
from longtake.job.folder import LOCK, Job
from longtake.job.previews import clearing_previews


@contextmanager
def working_in(job: Job) -> Iterator[None]:
    try:
        job.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(job.root / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another Longtake is working in '{job.root}'; wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"'{job.root}' cannot be written: {error.strerror}; choose another job folder.") from None
    with lock, clearing_previews(job):
        job.set_stopping(False)
        yield


def stop_and_keep(job: Job) -> None:
    if (job.root / LOCK).exists():
        try:
            FileLock(job.root / LOCK).acquire(blocking=False).lock.release()
        except Timeout:
            return job.set_stopping(True)
    raise InputError(f"No Longtake is working in '{job.root}'.")
