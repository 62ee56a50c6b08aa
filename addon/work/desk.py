"""The errands that run in the background, one after another.

A timer drives them. A modal operator could too, but Blender makes no autosaves while one runs.
"""

import traceback
from collections import deque
from dataclasses import dataclass, field

import bpy
from bpy.app.handlers import persistent

from longtake.job import events
from longtake.job.errors import InputError, LongtakeError

from ..backend import Run
from ..ui.text import redraw_panels
from .errand import Cancelled, Errand, Steps

_INTERVAL = 0.2  # seconds


@dataclass
class Desk:
    errands: deque[Errand] = field(default_factory=deque)  # the first is under way
    messages: list[tuple[str, str]] = field(default_factory=list)  # each with its icon, since the desk was last idle
    progress = events.Progress("", "Starting", 0.0)
    run: Run | None = None
    _steps: Steps | None = None

    def add(self, errand: Errand) -> None:
        if errand.job and any(each.job == errand.job for each in self.errands):
            raise InputError(f"'{errand.job}' is already being worked on.")
        self.errands.append(errand)
        if len(self.errands) == 1:
            self.messages.clear()
            self.advance()
        if not bpy.app.timers.is_registered(_tick):
            bpy.app.timers.register(_tick)

    def advance(self) -> None:
        errand = self.errands[0]
        self._steps = self._steps or errand.steps(self._hear)
        try:
            self.run = next(self._steps)
            return
        except StopIteration:
            if errand.changes_file:
                bpy.ops.ed.undo_push(message=errand.label)
        except (LongtakeError, OSError) as error:
            icon = "INFO" if isinstance(error, Cancelled) else "ERROR"
            self.messages.append((f"{errand.label}: {events.Failed.of(error).message}", icon))
        except Exception as error:  # or the errands behind it would wait for ever
            traceback.print_exc()
            self.messages.append((f"{errand.label}: {error!r}", "ERROR"))
        self._end()

    def cancel(self, position: int = 0) -> None:
        """A process is given time to save itself, so that the same job can start again at once."""
        if position:
            del self.errands[position]
        elif self.run:
            self.run.cancel()
        else:
            self._end()

    def clear(self) -> None:
        while self.errands:
            self._end()
        self.messages.clear()
        if bpy.app.timers.is_registered(_tick):
            bpy.app.timers.unregister(_tick)

    def _end(self) -> None:
        if self._steps:
            self._steps.close()
        self.errands.popleft()
        self.run, self._steps, self.progress = None, None, Desk.progress

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.Progress):
            self.progress = event
        elif isinstance(event, events.Notice):
            self.messages.append((event.message, "INFO"))


desk = Desk()


def _tick() -> float | None:
    if desk.errands:
        with bpy.context.temp_override(window=bpy.context.window or bpy.context.window_manager.windows[0]):
            desk.advance()
    redraw_panels()
    return _INTERVAL if desk.errands else None


@persistent
def before_loading(*_: object) -> None:
    """What is under way belongs to the file that is closing."""
    desk.clear()
