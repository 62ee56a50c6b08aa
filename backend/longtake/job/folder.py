"""The job folder: one subfolder a stage, and the results published beside them.

A stage works in `<stage>.partial` and replaces `<stage>` only when it has finished, so a cancel or a crash
leaves the earlier result whole. Its record names the run of the stage before it; a stage whose
predecessor has run again since, with another result, is no longer finished.
"""

import filecmp
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from longtake.job.checksums import Checksums
from longtake.job.errors import InputError
from longtake.job.reading import RUN_AGAIN, json_in, read_json, read_json_or_none, reading, require, typed
from longtake.job.settings import STAGES, Settings

FORMAT_VERSION = 1

CAMERAS = "cameras.json"
TRAJECTORY = "trajectory.tum"
REPORT = "report.json"
REPORT_PAGE = "report.html"
LOCK = ".lock"
RECORD = "stage.json"

PUBLISHED = re.compile(
    r"cameras\.json|trajectory\.tum|points(\.shot\d+)?\.ply|splats(\.shot\d+)?(\.block\d+)?\.(linear|srgb)\.ply"
)
_MARKER = "job.json"
_CHECKSUMS = "checksums.json"
_STOP = ".stop"

# What the readers of a report rely on, if it is there.
_REPORT_TYPES = {
    **dict.fromkeys(("input", "blend"), str),
    **dict.fromkeys(("frames", "frames_solved", "gaussians", "shots"), int),
    **dict.fromkeys(("cuts", "holdout_frames", "training_size"), list[int]),
    **dict.fromkeys(("scale", "splat_files", "warnings"), list[str]),
    "engine": str | None,
    "holdout_psnr": float,
    "seconds": dict[str, float],
}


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
    run: str  # the same for the same result, so that making a lost file again outdates nothing


@dataclass(frozen=True)
class Job:
    root: Path

    def folder(self, stage: str) -> Path:
        return self.root / stage

    def workspace(self, stage: str) -> Path:
        return self.root / f"{stage}.partial"

    def check_usable(self) -> None:
        """Refuse a folder in which writing a job could harm something."""
        if self.root.is_file():
            raise InputError(f"'{self.root}' is a file; the job needs a folder.")
        self._check_version(read_json_or_none(self.root / _MARKER, dict) or {})
        if not self.exists() and any(not entry.name.startswith(".") for entry in self.root.glob("*")):
            raise InputError(f"'{self.root}' holds other files; choose an empty or new folder for the job.")

    def exists(self) -> bool:
        """Its first stage's record also tells, since the marker is written again by every run."""
        marker = read_json_or_none(self.root / _MARKER, dict) or {}
        is_marked = {"format_version", "input", "settings"} <= marker.keys()
        return is_marked or bool(read_json_or_none(self.folder(STAGES[0]) / RECORD, Record))

    def describe(self, input: Path, settings: Settings) -> None:
        input, root = input.resolve(), self.root.resolve()
        path = Path(os.path.relpath(input, root)) if input.drive == root.drive else input
        content = {"format_version": FORMAT_VERSION, "input": path.as_posix(), "settings": asdict(settings)}
        write_json(self.root / _MARKER, content)

    def request(self) -> tuple[Path, Settings]:
        """The input and settings of its last run."""
        with self._reading(_MARKER) as content:
            footage = (self.root / content["input"]).resolve()
            with suppress(InputError):
                return footage, typed(Settings, content["settings"])
            raise ValueError("settings that no run could have had")

    def is_made_from(self, folder: Path) -> bool:
        """Whether its footage or masks are the pictures in there, as far as it has recorded."""
        with suppress(InputError):
            footage, settings = self.request()
            return folder.resolve() in (footage, footage / "images", settings.masks and Path(settings.masks).resolve())
        return False

    def report(self) -> dict[str, Any]:
        with self._reading(REPORT) as content:
            report = {name: typed(_REPORT_TYPES.get(name, Any), value) for name, value in content.items()}
            require(report["input"] is not None, report["shots"] >= 0, *map(PUBLISHED.fullmatch, report["splat_files"]))
            return report

    def finished(self) -> dict[str, Record]:
        """The records of the finished stages, in order."""
        records: dict[str, Record] = {}
        previous = None
        for stage in STAGES:
            if not (path := self.folder(stage) / RECORD).exists():
                break
            record = read_json(path, Record, self.cure(stage))
            if record.follows != previous:
                break
            records[stage], previous = record, record.run
        return records

    def cure(self, stage: str) -> str:
        """For damage that would cost finished work to repair, which is for the user to decide."""
        return f"restore it, or delete '{self.folder(stage)}' to run the job again from there"

    def checksums(self, stage: str) -> Checksums:
        return Checksums.read(self.folder(stage) / _CHECKSUMS)

    def first_damaged(self, stage: str) -> Path | None:
        present = (path for path in self.folder(stage).rglob("[!.]*") if path.name != _CHECKSUMS)
        return self.checksums(stage).first_damaged(self.folder(stage), present)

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
        workspace = self.workspace(stage)
        results = Checksums.of(workspace, workspace.rglob("*"))
        run = hashlib.sha256(json.dumps([key, follows, results.files]).encode()).hexdigest()[:32]
        write_json(workspace / RECORD, asdict(Record(key, follows, seconds, facts, warnings, run)))
        write_json(workspace / _CHECKSUMS, asdict(results | Checksums.of(workspace, [workspace / RECORD])))
        self.forget(stage)
        shutil.rmtree(self.folder(stage), ignore_errors=True)
        workspace.rename(self.folder(stage))

    def forget(self, stage: str) -> None:
        """That it has finished."""
        (self.folder(stage) / RECORD).unlink(missing_ok=True)

    def publish(self) -> None:
        """Copy each result to the top from the last finished stage that wrote it; drop those out of date."""
        folders = [self.folder(stage) for stage in reversed(self.finished())]
        names = {path.name for folder in (self.root, *folders) for path in folder.iterdir()}
        for name in filter(PUBLISHED.fullmatch, names):
            target = self.root / name
            source = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if source is None:
                target.unlink(missing_ok=True)
            elif not (target.is_file() and filecmp.cmp(source, target)):
                copy(source, target)

    @contextmanager
    def _reading(self, name: str) -> Iterator[dict[str, Any]]:
        path = self.root / name
        cure = RUN_AGAIN if self.exists() or path.exists() else "choose a folder that Longtake has reconstructed in"
        with reading(path, cure):
            self._check_version(content := typed(dict, json_in(path)))
            typed(int, content["format_version"])
            yield content

    def _check_version(self, content: dict[str, Any]) -> None:
        if isinstance(version := content.get("format_version"), int) and version > FORMAT_VERSION:
            raise InputError(f"'{self.root}' was made by a newer Longtake; upgrade to open it.")


def check_outside_jobs(path: Path) -> None:
    """That an export can go there. It keeps clear of every job, since an edited result is not exported from its own."""
    whole = path.resolve()
    if file := next(filter(Path.is_file, whole.parents), None):
        raise InputError(f"'{file}' is a file, so nothing can be written inside it.")
    for inside in (whole, *whole.parents):
        is_of_a_stage = inside.name.removesuffix(".partial").removesuffix(".progress") in STAGES
        if (is_of_a_stage or PUBLISHED.fullmatch(inside.name)) and inside.with_name(REPORT).is_file():
            raise InputError(f"'{path}' is a name that the job keeps for itself; choose another.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that then replaces `path` in one step, so that nobody ever sees half of it."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        temporary.touch()  # a place that cannot be written is named before the work is done
        yield temporary
        with temporary.open("r+b") as file:  # or a power cut could leave the new name on an empty file
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path) if str(error.filename or temporary) == str(temporary) else error.filename
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def copy(source: Path, target: Path) -> None:
    with replacing(target) as temporary:
        shutil.copyfile(source, temporary)
        os.utime(temporary, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))  # so as to compare quickly


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")
