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
        if self._wanted and self._wanted != self._asked:
            self._ask(*self._wanted)
        if self._run:
            self._answer = next((each for each in list(self._run.poll()) if isinstance(each, Answer)), self._answer)
            self._run = self._run if self._run.is_running else None
        return bool(self._run)

    def clear(self) -> None:
        if self._run:
            self._run.cancel()
        self._wanted = self._asked = self._answer = self._run = None

    def _ask(self, video: Path, settings: Settings) -> None:
        self.clear()
        self._wanted = self._asked = video, settings
        try:
            self._run = Run("estimate", *settings.flags(), "--", str(video))
        except LongtakeError as error:
            self._answer = events.Failed.of(error)


estimator = Estimator()


def _tick() -> float | None:
    if estimator.advance():
        return 0.3
    redraw_panels()
    return None
