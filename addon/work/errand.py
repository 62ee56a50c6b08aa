"""One piece of work with the backend, which a script waits for and the desk runs in the background."""

import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import bpy

from longtake.job import events
from longtake.job.errors import InputError, LongtakeError

from ..backend import Run
from ..take import Take

Steps = Generator[Run | None, None, None]  # each is what it waits for: a process, or else the artist


class Cancelled(LongtakeError):
    pass


@dataclass(frozen=True, eq=False)
class Errand:
    """Its steps read all that they need of the file before they first wait, since undo frees Blender's data."""

    label: str
    steps: Callable[[events.Listener], Steps]  # they raise LongtakeError or OSError
    job: Path | None = None  # that it writes
    changes_file: bool = True

    def wait(self, emit: events.Listener) -> None:
        with closing(self.steps(emit)) as steps:
            for run in steps:
                if not run:
                    raise InputError("Leave Edit Mode first.")
                time.sleep(0.02)


def follow(run: Run, emit: events.Listener) -> Steps:
    try:
        while run.is_running:
            yield run
            for event in run.poll():
                emit(event)
    finally:
        run.cancel()
    if run.cancelled:
        raise Cancelled("Cancelled.")
    if run.error:
        raise LongtakeError(run.error)


def is_free(take: Take | None) -> bool:
    """Whether its data can be replaced now: nothing is rendering it, dragging it or editing it."""
    running = (each.bl_idname for window in bpy.context.window_manager.windows for each in window.modal_operators)
    is_edited = take and any(obj.mode != "OBJECT" for obj in take.root.children_recursive)
    return not (is_edited or bpy.app.is_job_running("RENDER") or any("TRANSFORM_OT" in each for each in running))


def when_free(take_id: int, emit: events.Listener) -> Generator[None, None, Take | None]:
    """The take, unless it has been deleted meanwhile."""
    while not is_free(take := Take.with_id(take_id)):
        emit(events.Progress("", "Waiting for Object Mode", 1.0))
        yield None
    return take


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In Blender's own, which goes when it quits."""
    with tempfile.TemporaryDirectory(dir=bpy.app.tempdir, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
