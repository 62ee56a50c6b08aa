"""One run of the installer, as Blender sees it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import bpy

from longtake.job import events
from longtake.job.errors import DONE, LongtakeError
from longtake.job.process import EventProcess

from .installer import bundle
from .location import home, own_python


class Attempt:
    """Nothing here blocks unless it is asked to wait."""

    latest: ClassVar["Attempt | None"] = None  # the one that the box shows

    def __init__(self, repair: bool = False, loger: bool = False) -> None:
        if self.under_way():
            raise LongtakeError("Longtake is already being set up.")
        self.progress = events.Progress("", "Starting", 0.0)
        self.notices: list[str] = []
        self.error = ""
        self.cancelled = False
        self.is_news = False  # whether it has only just succeeded
        self.loger = loger
        flags = {"--online": bpy.app.online_access, "--repair": repair, "--loger": loger}
        arguments = [flag for flag, is_set in flags.items() if is_set]
        if python := own_python():
            arguments.append(f"--python={python}")
        with _installer_s_environment():
            self._process = EventProcess(sys.executable, "installer", home().parent, *arguments)
        Attempt.latest = self

    @classmethod
    def under_way(cls) -> "Attempt | None":
        return cls.latest if cls.latest and cls.latest.is_running else None

    @property
    def is_running(self) -> bool:
        return self._process.exit_code is None

    @property
    def has_succeeded(self) -> bool:
        return self._process.exit_code == DONE and not self.cancelled

    def poll(self, wait: float = 0.0) -> list[events.Event]:
        """Take in the events that have arrived, and pass them on."""
        arrived = [self._take(event) for event in self._process.poll(wait)]
        if self._process.exit_code and not (self.error or self.cancelled):
            self.error = f"Set-up stopped: {self._process.last_words()}."
        return arrived

    def wait(self, emit: events.Listener) -> None:
        """Raises LongtakeError if it fails. Ctrl+C cancels it."""
        try:
            while self.is_running:
                for event in self.poll(wait=0.2):
                    if not isinstance(event, events.Failed):
                        emit(event)
        except BaseException:
            self.cancel()
            Attempt.latest = None  # nothing is left to look in on it
            raise
        if not self.has_succeeded:
            raise LongtakeError(self.error or "Set-up was cancelled.")

    def cancel(self) -> None:
        self.cancelled = self.cancelled or self.is_running
        self._process.cancel()

    def _take(self, event: events.Event) -> events.Event:
        match event:
            case events.Progress():
                self.progress = event
            case events.Notice(message):
                self.notices.append(message)
            case events.Failed(message):
                self.error = message
        return event


@contextmanager
def _installer_s_environment() -> Iterator[None]:
    """For the processes that start meanwhile."""
    changes = {"PYTHONPATH": os.pathsep.join(map(str, (Path(__file__).parent, bundle.wheel("longtake"))))}
    if (runtime := Path(bpy.app.binary_path).parent / "blender.crt").is_dir():  # Windows may have no other
        changes["PATH"] = os.pathsep.join((os.environ["PATH"], str(runtime)))
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)
