"""All that the backend tells a front end, one JSON object a line."""

import errno
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, TextIO, get_args

from longtake.job.errors import BAD_INPUT, FAILED, LongtakeError
from longtake.job.reading import MALFORMED, typed

# What to do about the system's refusals, and whose fault they are.
_CURES = {
    **dict.fromkeys((errno.EACCES, errno.EPERM), ("change the permissions, or choose another place", BAD_INPUT)),
    **dict.fromkeys((errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.EROFS), ("choose another place", BAD_INPUT)),
    errno.ENAMETOOLONG: ("choose a shorter name", BAD_INPUT),
    **dict.fromkeys((errno.EDQUOT, errno.ENOSPC), ("make room, and try again", FAILED)),
}


@dataclass(frozen=True)
class Hello:
    """The first event of every run."""

    version: str


@dataclass(frozen=True)
class JobStarted:
    input: str
    job: str


@dataclass(frozen=True)
class StageStarted:
    stage: str


@dataclass(frozen=True)
class Progress:
    stage: str
    activity: str
    fraction: float  # of the whole job, 0 to 1; between a stage and the pipeline, of that stage
    seconds_left: float | None = None  # for the whole job; None until it can be estimated

    def describe(self) -> str:
        left = "" if self.seconds_left is None else f", {duration(self.seconds_left)} left"
        return self.activity + left


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, while the job goes on."""

    message: str


@dataclass(frozen=True)
class Found:
    """A stage's facts for the report. It goes from the stage to the pipeline and no further."""

    facts: dict[str, Any]


@dataclass(frozen=True)
class Preview:
    """A PLY file that now holds a block's splats as they are so far, or a sample of them."""

    path: str
    shot: int
    block: int
    blend: str


@dataclass(frozen=True)
class Estimate:
    """What a job would take, before it starts."""

    input: str
    frames: int  # of the whole input, as its header claims
    seconds: float
    disk_bytes: int

    def describe(self) -> str:
        size = f"{self.disk_bytes / 1e9:.1f} GB" if self.disk_bytes > 1e9 else f"{self.disk_bytes / 1e6:.0f} MB"
        return f"About {duration(self.seconds)}, and {size} or more"


@dataclass(frozen=True)
class StageFinished:
    stage: str
    seconds: float
    skipped: bool


@dataclass(frozen=True)
class JobFinished:
    input: str
    job: str


@dataclass(frozen=True)
class BatchFinished:
    done: list[str]  # inputs
    failed: dict[str, str]  # the others, each with the cause


@dataclass(frozen=True)
class Failed:
    message: str
    exit_code: int

    @classmethod
    def of(cls, error: LongtakeError | OSError) -> "Failed":
        if isinstance(error, LongtakeError):
            return cls(str(error), error.exit_code)
        where = f"'{error.filename}'" if error.filename else "A file"
        cure, exit_code = _CURES.get(error.errno or 0, ("check it, and try again", FAILED))
        return cls(f"{where} cannot be used: {error.strerror or error}; {cure}.", exit_code)

    def as_error(self) -> LongtakeError:
        error = LongtakeError(self.message)
        error.exit_code = self.exit_code
        return error


@dataclass(frozen=True)
class Cancelled:
    pass


Event = (
    Hello
    | JobStarted
    | StageStarted
    | Progress
    | Notice
    | Found
    | Preview
    | Estimate
    | StageFinished
    | JobFinished
    | BatchFinished
    | Failed
    | Cancelled
)
Listener = Callable[[Event], None]

_NAMES = {kind: re.sub("(?<=.)([A-Z])", r"_\1", kind.__name__).lower() for kind in get_args(Event)}
_KINDS = {name: kind for kind, name in _NAMES.items()}


def encode(event: Event) -> str:
    return json.dumps({"type": _NAMES[type(event)], **asdict(event)})


def decode(line: str) -> Event:
    """Raises ValueError for a line that is not an event."""
    try:
        values = typed(dict, json.loads(line))
        return typed(_KINDS[values.pop("type")], values)
    except MALFORMED as error:
        raise ValueError(f"not an event: {line!r}") from error


def print_json(event: Event, file: TextIO | None = None) -> None:
    print(encode(event), file=file, flush=True)


def duration(seconds: float) -> str:
    """A time to wait, no more exact than an estimate deserves."""
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes / 60:.1f} h"
