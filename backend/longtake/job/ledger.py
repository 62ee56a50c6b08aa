"""The job's `train.progress/` folder: what training has done so far, kept until the stage has finished.

Training is cut into parts, each of which any machine can run, alone or beside others of its kind.
"""

import json
import re
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from longtake.job.checksums import Checksums, looks_whole
from longtake.job.folder import Job, write_json
from longtake.job.reading import read_json_or_none

Outcome = tuple[dict[str, Any], list[str]]  # what some work found, and its warnings

_KEY = "key.json"
_KINDS = ("survey", "train", "mend", "score", "gather")  # each reads what those before it have left
_RECORD = re.compile(rf"({'|'.join(_KINDS)})\.(\d+)\.(\d+)\.(?:json|checkpoint)")


@dataclass(frozen=True)
class Part:
    kind: str
    shot: int = 0
    block: int = 0


@dataclass(frozen=True)
class _Entry:
    finished: bool
    facts: dict[str, Any]
    warnings: list[str]


@dataclass(frozen=True)
class Ledger:
    job: Job

    @property
    def folder(self) -> Path:
        return self.job.root / "train.progress"

    def path(self, part: Part, suffix: str) -> Path:
        return self.folder / f"{part.kind}.{part.shot}.{part.block}.{suffix}"

    def open(self, key: dict[str, Any], tell: Callable[[str], None]) -> bool:
        """Start afresh unless what is there was made with the same settings and seeds. Returns whether it resumes."""
        key = json.loads(json.dumps(key | {"follows": self.job.finished()["seed"].run}))
        if (found := read_json_or_none(self.folder / _KEY, dict)) == key:
            self._drop_damaged(tell)
            return True
        if found is None and self._parts():
            tell(f"'{self.folder / _KEY}' is missing or damaged, so training starts again.")
        self.close()
        self.folder.mkdir()
        write_json(self.folder / _KEY, key)
        return False

    def close(self) -> None:
        (self.folder / _KEY).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def outcome(self, part: Part) -> Outcome | None:
        """Of its last run, even one that was stopped early."""
        entry = self._entry(part)
        return (entry.facts, entry.warnings) if entry else None

    def is_finished(self, part: Part) -> bool:
        return bool((entry := self._entry(part)) and entry.finished)

    def record(self, part: Part, outcome: Outcome, finished: bool) -> None:
        write_json(self.path(part, "json"), asdict(_Entry(finished, *outcome)))
        write_json(self.path(part, "checksums"), asdict(Checksums.of(self.folder, self._results(part))))
        if finished:
            self.checkpoint(part).unlink(missing_ok=True)

    def checkpoint(self, part: Part) -> Path:
        return self.path(part, "checkpoint")

    def _entry(self, part: Part) -> _Entry | None:
        return read_json_or_none(self.path(part, "json"), _Entry)

    def _parts(self) -> set[Part]:
        """That have begun."""
        found = filter(None, (_RECORD.fullmatch(path.name) for path in self.folder.glob("*")))
        return {Part(each[1], int(each[2]), int(each[3])) for each in found}

    def _results(self, part: Part) -> list[Path]:
        paths = self.folder.glob(self.path(part, "*").name)
        return [path for path in paths if path.suffix not in (".checkpoint", ".checksums")]

    def _drop_damaged(self, tell: Callable[[str], None]) -> None:
        """With what was made from it. Scores are quick, and go unchecked with their pictures."""
        for part in sorted(self._parts(), key=lambda part: _KINDS.index(part.kind)):
            if (checkpoint := self.checkpoint(part)).exists() and not looks_whole(checkpoint):
                tell(f"'{checkpoint}' is damaged, so that part of training starts again.")
                checkpoint.unlink()
            checksums = Checksums.read(self.path(part, "checksums"))
            if part.kind == "score":
                self._drop(part)
            elif damaged := checksums.first_damaged(self.folder, self._results(part)):
                tell(f"'{damaged}' is missing or damaged, so that part of training is done again.")
                self._drop(part)
                for later in self._parts():
                    if later.shot == part.shot and _KINDS.index(later.kind) > _KINDS.index(part.kind):
                        self._drop(later)
                        self.checkpoint(later).unlink(missing_ok=True)

    def _drop(self, part: Part) -> None:
        for path in (self.path(part, "checksums"), *self._results(part)):
            path.unlink(missing_ok=True)
