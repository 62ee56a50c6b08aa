"""Running the backend and keeping track of what it says."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from longtake import __version__
from longtake.job import events
from longtake.job.errors import CANCELLED, FAILED, LongtakeError
from longtake.job.folder import Job
from longtake.job.process import EventProcess
from longtake.job.settings import Settings

from . import install


class Run:
    """One `longtake` process. It starts when it is first polled, and nothing here blocks unless it is asked to wait."""

    def __init__(self, command: str, *arguments: str) -> None:
        self.progress = events.Progress("", "Starting", 0.0)
        self.error = ""
        self.job: Path | None = None  # the last that finished
        self.cancelled = self.stopping = False
        self._current: Job | None = None
        self.exit_code: int | None = None
        self._refused = False
        self._python, self._arguments = install.python(), (command, "--json", *arguments)
        self._process: EventProcess | None = None

    @classmethod
    def reconstruct(cls, inputs: Sequence[Path], output: Path, settings: Settings, *flags: str) -> "Run":
        return cls("reconstruct", *settings.flags(), *flags, f"--output={output}", "--", *map(str, inputs))

    @property
    def is_running(self) -> bool:
        return self.exit_code is None

    @property
    def can_keep(self) -> bool:
        return bool(self._current) and self.progress.stage == "train" and not self.stopping

    def poll(self, wait: float = 0.0) -> Iterator[events.Event]:
        """Take in the events that have arrived, and pass them on. Every failure ends in a `Failed` event."""
        if self.cancelled and not self._process:
            self.exit_code = CANCELLED
            return
        self._process = self._process or self._start()
        for event in self._process.poll(wait):
            if not self._refused:
                yield self._take(event)
        if self.is_running and self._process.exit_code is not None:
            code = self._process.exit_code
            if self._refused:
                self.exit_code = FAILED
            elif self.cancelled:
                self.exit_code = CANCELLED
            elif code and not self.error:
                self.exit_code = FAILED
                message = f"The backend in '{self._python}' stopped: {self._process.last_words()}."
                yield self._take(events.Failed(message, FAILED))
            else:
                self.exit_code = code

    def wait(self) -> Iterator[events.Event]:
        """All the events, until the process ends. Ctrl+C cancels it."""
        try:
            while self.is_running:
                yield from self.poll(wait=0.2)
        finally:
            self.cancel()

    def cancel(self) -> None:
        self.cancelled = self.cancelled or self.is_running
        if self._process:
            self._process.cancel()

    def stop_and_keep(self) -> None:
        assert self._current
        self._current.set_stopping(True)
        self.stopping = True

    def _start(self) -> EventProcess:
        if not self._python:
            raise LongtakeError("Longtake has no backend yet: click Set Up in the panel, or set LONGTAKE_PYTHON.")
        try:
            return EventProcess(self._python, "longtake", *self._arguments)
        except OSError as error:
            raise LongtakeError(f"The backend Python '{self._python}' cannot be started: {error.strerror}.") from None

    def _take(self, event: events.Event) -> events.Event:
        match event:
            case events.Hello(version) if version != __version__:
                assert self._process
                self._refused = True
                self._process.kill()
                message = f"The backend in '{self._python}' is version {version}; this add-on needs {__version__}."
                return self._take(events.Failed(message, FAILED))
            case events.JobStarted(job=job):
                self._current = Job(Path(job))
            case events.Progress():
                self.progress = event
            case events.JobFinished(job=job):
                self.job = Path(job)
            case events.Failed(message):
                self.error = message
            case events.Cancelled():
                self.cancelled = True
        return event
