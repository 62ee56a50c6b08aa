"""The job's `train.progress/` folder: what training has done so far, kept until the stage has finished.

Training is cut into parts, each of which any machine can run, alone or beside others of its kind.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longtake.job.folder import Job, write_json

Outcome = tuple[dict[str, Any], list[str]]  # what some work found, and its warnings

_KEY = "key.json"


@dataclass(frozen=True)
class Part:
    kind: str  # survey, train, mend, score or gather, in that order
    shot: int = 0
    block: int = 0


@dataclass(frozen=True)
class Ledger:
    job: Job

    @property
    def folder(self) -> Path:
        return self.job.root / "train.progress"

    def path(self, part: Part, suffix: str) -> Path:
        return self.folder / f"{part.kind}.{part.shot}.{part.block}.{suffix}"

    def open(self, key: dict[str, Any]) -> bool:
        """Start afresh unless what is there was made with the same settings and seeds. Returns whether it resumes."""
        key = json.loads(json.dumps(key | {"follows": self.job.finished()["seed"].run}))
        if _read(self.folder / _KEY) == key:
            return True
        self.close()
        self.folder.mkdir()
        write_json(self.folder / _KEY, key)
        return False

    def close(self) -> None:
        (self.folder / _KEY).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def outcome(self, part: Part) -> Outcome | None:
        """Of its last run, even one that was stopped early."""
        record = _read(self.path(part, "json"))
        return record and (record["facts"], record["warnings"])

    def is_finished(self, part: Part) -> bool:
        return bool((_read(self.path(part, "json")) or {}).get("finished"))

    def record(self, part: Part, outcome: Outcome, finished: bool) -> None:
        write_json(self.path(part, "json"), {"finished": finished, "facts": outcome[0], "warnings": outcome[1]})
        if finished:
            self.checkpoint(part).unlink(missing_ok=True)

    def checkpoint(self, part: Part) -> Path:
        return self.path(part, "checkpoint")


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
