"""The job folder: one subfolder a stage, and the results published beside them.

A stage works in `<stage>.partial` and replaces `<stage>` only when it has finished, so a cancel or a crash
leaves the earlier result whole. Its record names the run of the stage before it; a stage whose
predecessor has run again since is no longer finished.
"""

import filecmp
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from longtake.job.errors import InputError
from longtake.job.settings import STAGES, Settings

FORMAT_VERSION = 1

CAMERAS = "cameras.json"
TRAJECTORY = "trajectory.tum"
REPORT = "report.json"
REPORT_PAGE = "report.html"
LOCK = ".lock"

_PUBLISHED = re.compile(
    r"cameras\.json|trajectory\.tum|points(\.shot\d+)?\.ply|splats(\.shot\d+)?(\.block\d+)?\.(linear|srgb)\.ply"
)
_MARKER = "job.json"
_RECORD = "stage.json"
_STOP = ".stop"


def shot_file(stem: str, shot: int, suffix: str) -> str:
    """The first shot's file has the plain name; people count the others from 2."""
    return f"{stem}.shot{shot + 1}.{suffix}" if shot else f"{stem}.{suffix}"


def points_file(shot: int) -> str:
    return shot_file("points", shot, "ply")


def splats_files(shot: int, blocks: int, blend: str) -> list[str]:
    labels = [f"block{block + 1}." for block in range(blocks)] if blocks > 1 else [""]
    return [shot_file("splats", shot, f"{label}{blend}.ply") for label in labels]


def shot_of(name: str) -> int:
    return int(found[1]) - 1 if (found := re.search(r"\.shot(\d+)\.", name)) else 0


@dataclass(frozen=True)
class Record:
    """What a finished stage was given, and what it found."""

    key: dict[str, Any]  # everything but earlier stages that decides the result
    follows: str | None  # the run of the stage before
    seconds: float
    facts: dict[str, Any]  # for the report
    warnings: list[str]
    run: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Job:
    root: Path

    def folder(self, stage: str) -> Path:
        return self.root / stage

    def workspace(self, stage: str) -> Path:
        return self.root / f"{stage}.partial"

    def check_usable(self) -> None:
        """Refuse a folder in which writing a job could harm something."""
        if (self.root / _MARKER).is_file():
            self._read_versioned(_MARKER)
        elif self.root.is_file():
            raise InputError(f"'{self.root}' is a file; the job needs a folder.")
        elif any(not entry.name.startswith(".") for entry in self.root.glob("*")):
            raise InputError(f"'{self.root}' holds other files; choose an empty or new folder for the job.")

    def describe(self, input: Path, settings: Settings) -> None:
        input, root = input.resolve(), self.root.resolve()
        path = Path(os.path.relpath(input, root)) if input.drive == root.drive else input
        content = {"format_version": FORMAT_VERSION, "input": path.as_posix(), "settings": asdict(settings)}
        write_json(self.root / _MARKER, content)

    def request(self) -> tuple[Path, Settings]:
        """The input and settings of its last run."""
        if not (self.root / _MARKER).is_file():
            raise InputError(f"'{self.root}' is not a Longtake job: it has no {_MARKER}.")
        content = self._read_versioned(_MARKER)
        return (self.root / content["input"]).resolve(), Settings(**content["settings"])

    def report(self) -> dict[str, Any]:
        if not (self.root / REPORT).is_file():
            raise InputError(f"'{self.root}' is not a Longtake job: it has no {REPORT}.")
        return self._read_versioned(REPORT)

    def finished(self) -> dict[str, Record]:
        """The records of the finished stages, in order."""
        records: dict[str, Record] = {}
        previous = None
        for stage in STAGES:
            try:
                record = Record(**json.loads((self.folder(stage) / _RECORD).read_bytes()))
            except (FileNotFoundError, ValueError):
                break
            if record.follows != previous:
                break
            records[stage], previous = record, record.run
        return records

    def facts(self) -> dict[str, Any]:
        """What the finished stages found."""
        return {name: value for record in self.finished().values() for name, value in record.facts.items()}

    def is_current(self, stage: str, key: dict[str, Any]) -> bool:
        record = self.finished().get(stage)
        return record is not None and record.key == json.loads(json.dumps(key))

    def set_stopping(self, is_stopping: bool) -> None:
        """Ask whatever works on the job, on any machine, to stop and keep what it has."""
        if is_stopping:
            (self.root / _STOP).touch()
        else:
            (self.root / _STOP).unlink(missing_ok=True)

    def is_stopping(self) -> bool:
        return (self.root / _STOP).exists()

    def begin(self, stage: str) -> None:
        self.discard(stage)
        self.workspace(stage).mkdir()

    def discard(self, stage: str) -> None:
        shutil.rmtree(self.workspace(stage), ignore_errors=True)

    def commit(
        self, stage: str, key: dict[str, Any], seconds: float, facts: dict[str, Any], warnings: list[str]
    ) -> None:
        position = STAGES.index(stage)
        follows = self.finished()[STAGES[position - 1]].run if position else None
        write_json(self.workspace(stage) / _RECORD, asdict(Record(key, follows, seconds, facts, warnings)))
        (self.folder(stage) / _RECORD).unlink(missing_ok=True)
        shutil.rmtree(self.folder(stage), ignore_errors=True)
        self.workspace(stage).rename(self.folder(stage))

    def publish(self) -> None:
        """Copy each result to the top from the last finished stage that wrote it; drop those out of date."""
        folders = [self.folder(stage) for stage in reversed(self.finished())]
        names = {path.name for folder in (self.root, *folders) for path in folder.iterdir()}
        for name in filter(_PUBLISHED.fullmatch, names):
            target = self.root / name
            source = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if source is None:
                target.unlink(missing_ok=True)
            elif not (target.is_file() and filecmp.cmp(source, target)):
                with replacing(target) as temporary:
                    shutil.copy2(source, temporary)

    def publishes(self, path: Path) -> bool:
        """Whether the next run would replace or remove `path`."""
        return bool(_PUBLISHED.fullmatch(path.name)) and path.resolve().parent == self.root.resolve()

    def _read_versioned(self, name: str) -> dict[str, Any]:
        try:
            content = json.loads((self.root / name).read_bytes())
            is_newer = content["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise InputError(f"'{self.root / name}' is damaged or was not written by Longtake.") from None
        if is_newer:
            raise InputError(f"'{self.root}' was made by a newer Longtake; upgrade to open it.")
        return content


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that then replaces `path` in one step, so that nobody ever sees half of it."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        yield temporary
        with temporary.open("r+b") as file:  # or a power cut could leave the new name on an empty file
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")
