"""A child process that reports in events: the backend under Blender, and each stage under the backend.

The parent holds the child's standard input open as a lifeline. When it closes, on a cancel or because the
parent died, the child stops. That works on every platform and leaves no orphans.
"""

import io
import os
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from longtake.job import events
from longtake.job.events import Event

_LIFELINE = "LONGTAKE_LIFELINE"


class EventProcess:
    def __init__(self, python: str | Path, module: str, *arguments: str | Path, **defaults: str) -> None:
        """Run `python -m module`, with `defaults` for environment variables that are not set."""
        self._process = subprocess.Popen(
            [python, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=defaults | os.environ | {_LIFELINE: "1"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Ctrl+C is the parent's to handle
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self.output: deque[str] = deque(maxlen=200)  # the last lines that were not events
        self.exit_code: int | None = None  # set once every event has been taken
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def poll(self, wait: float = 0.0) -> Iterator[Event]:
        """The events that have arrived, waiting up to `wait` seconds for the first."""
        while self.exit_code is None:
            try:
                event = self._events.get(timeout=wait)
            except queue.Empty:
                return
            wait = 0.0
            if event is None:
                self.exit_code = self._process.returncode
            else:
                yield event

    def send(self, line: str) -> None:
        """If the child has ended, `poll` will say so."""
        with suppress(OSError, ValueError):
            print(line, file=self._process.stdin, flush=True)

    def cancel(self) -> None:
        """Ask the child to stop, without waiting for it."""
        assert self._process.stdin
        with suppress(OSError):  # a line that was never taken
            self._process.stdin.close()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def last_words(self) -> str:
        """Why a child ended without a `Failed` event, as far as it said."""
        if self.exit_code is not None and self.exit_code < 0:
            return f"the system ended it with signal {-self.exit_code}"
        return self.output[-1] if self.output else f"exit code {self.exit_code}"

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout:
            for line in filter(str.strip, self._process.stdout):
                try:
                    self._events.put(events.decode(line))
                except ValueError:
                    self.output.append(line.rstrip())
        self._process.wait()
        self.cancel()
        self._events.put(None)


def when_lifeline_closes(stop: Callable[[], object], on_line: Callable[[str], object] = lambda line: None) -> None:
    """In a child of `EventProcess`, call `stop` from a thread when the parent cancels or dies."""
    if not os.environ.pop(_LIFELINE, None):
        return
    # Read from a copy: on Windows, a pending read of standard input itself blocks loading some libraries.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        for line in io.FileIO(lifeline):  # unbuffered, so that it holds no lock when Python exits
            on_line(line.decode())
        stop()

    threading.Thread(target=watch, daemon=True).start()
