"""The job's `previews/` folder, which lasts as long as the command that fills it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from longtake.job.folder import Job


def previews_folder(job: Job) -> Path:
    """Outside a stage's workspace, which Windows could not rename while a reader had a file in it open."""
    return job.root / "previews"


@contextmanager
def clearing_previews(job: Job) -> Iterator[None]:
    """Also of those that a killed command has left."""
    try:
        yield
    finally:
        shutil.rmtree(previews_folder(job), ignore_errors=True)
