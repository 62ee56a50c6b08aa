"""Events as a person at a terminal wants them."""

import re
import shutil
import sys
import time
from functools import partial

from longtake.job import events

_BAR = 20  # characters
_LOG_INTERVAL = 30.0  # seconds between progress lines where they cannot overwrite each other
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Console:
    def __init__(self) -> None:
        self._shown = 0  # the length of the progress line that the next output overwrites
        self._next_log = 0.0
        self._is_job = False

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Progress():
                self._progress(event)
            case events.JobStarted(input, job):
                self._is_job = True
                self._line(f"Reconstructing '{input}' in '{job}'")
            case events.StageFinished(stage, seconds, skipped):
                self._line(f"  {stage:<9}{'unchanged' if skipped else f'{seconds:.1f} s'}")
            case events.Notice(message):
                self._line(f"Note: {message}")
            case events.Estimate(input, frames):
                self._line(f"'{input}' has {frames:,} frames. {event.describe()}")
            case events.JobFinished(job=job):
                self._line(f"Done: '{job}'")
            case events.BatchFinished(done, failed):
                self._line(f"{len(done)} of {len(done) + len(failed)} jobs are done.")
                for input, cause in failed.items():
                    self._line(f"  '{input}' failed: {cause}")
            case events.Failed(message):
                self._line(f"Error: {message}")
            case events.Cancelled():
                self._line("Cancelled." + " The same command resumes." * self._is_job)

    def _progress(self, progress: events.Progress) -> None:
        done = min(max(progress.fraction, 0), 1)
        line = f"[{'#' * round(done * _BAR):<{_BAR}}] {done:4.0%}  {progress.describe()}"
        if sys.stderr.isatty():
            line = line[: shutil.get_terminal_size().columns - 1]
            print(line.ljust(self._shown), end="\r", file=sys.stderr, flush=True)
            self._shown = len(line)
        elif time.monotonic() >= self._next_log:
            self._next_log = time.monotonic() + _LOG_INTERVAL
            self._line(line)

    def _line(self, text: str) -> None:
        """A file's name must not steer the terminal, or pass for another line."""
        text = _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)
        print(text.ljust(self._shown), file=sys.stderr, flush=True)
        self._shown = 0


def listener(as_json: bool) -> events.Listener:
    return partial(events.print_json, file=sys.stdout) if as_json else Console()
