"""The errands that run in the background, one after another.

A timer drives them. A modal operator could too, but Blender makes no autosaves while one runs.
"""

import traceback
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
    messages: list[tuple[str, str]] = field(default_factory=list)  # each with its icon, since the desk was last idle
    progress = events.Progress("", "Starting", 0.0)
    run: Run | None = None
    _steps: dict[Errand, Steps] = field(default_factory=dict)

    @property
    def errands(self) -> list[Errand]:
        """The first is under way."""
        return list(self._steps)

    def add(self, errand: Errand) -> None:
        """It takes its first step at once, while the data that it was given is still there."""
        if errand.job and any(each.job == errand.job for each in self.errands):
            raise InputError(f"'{errand.job}' is already being worked on.")
        if not self._steps:
            self.messages.clear()
        self._steps[errand] = errand.steps(self._hear)
        self.advance(len(self._steps) - 1)
        if not bpy.app.timers.is_registered(_tick):
            bpy.app.timers.register(_tick)

    def advance(self, position: int = 0) -> None:
        errand = self.errands[position]
        try:
            run = next(self._steps[errand])
            self.run = self.run if position else run
            return
        except StopIteration:
            if errand.changes_file:
                bpy.ops.ed.undo_push(message=errand.label)
            else:
                self.messages.append((f"{errand.label}: Done.", "CHECKMARK"))
        except (LongtakeError, OSError) as error:
            icon = "INFO" if isinstance(error, Cancelled) else "ERROR"
            self.messages.append((f"{errand.label}: {events.Failed.of(error).message}", icon))
        except Exception as error:  # or the errands behind it would wait for ever
            traceback.print_exc()
            self.messages.append((f"{errand.label}: {error!r}", "ERROR"))
        self._end(position)

    def cancel(self, position: int = 0) -> None:
        """A process is given time to end, so that the same job can start again at once."""
        if self.run and not position:
            self.run.cancel()
        else:
            self._end(position)

    def clear(self) -> None:
        while self._steps:
            self._end(0)
        self.messages.clear()
        if bpy.app.timers.is_registered(_tick):
            bpy.app.timers.unregister(_tick)

    def _end(self, position: int) -> None:
        self._steps.pop(self.errands[position]).close()
        if not position:
            self.run, self.progress = None, Desk.progress

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.Progress):
            self.progress = event
        elif isinstance(event, events.Notice):
            self.messages.append((event.message, "INFO"))


desk = Desk()


def _tick() -> float | None:
    if desk.errands:
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            desk.advance()
    redraw_panels()
    return _INTERVAL if desk.errands else None


@persistent
def before_loading(*_: object) -> None:
    """What is under way belongs to the file that is closing."""
    desk.clear()
