"""What the job in the panel would take, asked of the backend whenever the request changes."""

from dataclasses import dataclass
from pathlib import Path

import bpy

from longtake.job import events
from longtake.job.errors import LongtakeError
from longtake.job.settings import Settings

from ..backend import Run
from ..ui.text import redraw_panels

Question = tuple[Path, Settings]
Answer = events.Estimate | events.Failed


@dataclass
class Estimator:
    _wanted: Question | None = None
    _asked: Question | None = None
    _answer: Answer | None = None
    _run: Run | None = None

    def answer(self, question: Question) -> Answer | None:
        """None while it is being worked out."""
        self._wanted = question
        if (question != self._asked or self._run) and not bpy.app.timers.is_registered(_tick):
            bpy.app.timers.register(_tick, first_interval=0.3)
        return self._answer if question == self._asked else None

    def advance(self) -> bool:
        """Returns whether there is more to wait for."""
        if (question := self._wanted) and question != self._asked:
            self.clear()
            video, settings = self._wanted = self._asked = question
            self._run = Run("estimate", *settings.flags(), "--", str(video))
        try:
            for event in self._run.poll() if self._run else ():
                self._answer = event if isinstance(event, Answer) else self._answer
        except LongtakeError as error:
            self._answer, self._run = events.Failed.of(error), None
        self._run = self._run if self._run and self._run.is_running else None
        return bool(self._run)

    def clear(self) -> None:
        if self._run:
            self._run.cancel()
        self._wanted = self._asked = self._answer = self._run = None


estimator = Estimator()


def _tick() -> float | None:
    if estimator.advance():
        return 0.3
    redraw_panels()
    return None
