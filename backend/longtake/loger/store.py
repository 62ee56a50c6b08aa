"""The job's `loger/` folder: raw windows, each written as it finishes.

It is outside the geometry stage's own folder, so that a killed run resumes, and another scale mode needs no network.
"""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from longtake.job import arrays
from longtake.job.checksums import looks_whole
from longtake.job.folder import Job, replacing, write_json
from longtake.job.reading import read_json_or_none
from longtake.job.recipe import LogerRecipe
from longtake.loger.checkpoint import fingerprint
from longtake.loger.windows import Prediction, spans

_PLAN = "plan.json"


@dataclass(frozen=True)
class _Plan:
    key: dict[str, Any]
    recipe: LogerRecipe
    frames: int


@dataclass(frozen=True)
class WindowStore:
    folder: Path
    key: dict[str, Any]  # what was asked for
    recipe: LogerRecipe  # what is run: the memory budget may have shortened the window
    frames: int

    @staticmethod
    def key_for(job: Job, asked: LogerRecipe, checkpoint: Path) -> dict[str, Any]:
        return asdict(replace(asked, checkpoint=fingerprint(checkpoint))) | {"follows": job.finished()["frames"].run}

    @classmethod
    def create(cls, job: Job, key: dict[str, Any], recipe: LogerRecipe) -> "WindowStore":
        store = cls(job.folder("loger"), key, replace(recipe, checkpoint=""), job.facts()["keyframes"])
        (store.folder / _PLAN).unlink(missing_ok=True)
        shutil.rmtree(store.folder, ignore_errors=True)
        store.folder.mkdir()
        write_json(store.folder / _PLAN, asdict(_Plan(key, store.recipe, store.frames)))
        return store

    @classmethod
    def open(cls, job: Job) -> "WindowStore | None":
        plan = read_json_or_none(job.folder("loger") / _PLAN, _Plan)
        is_usable = plan and plan.frames == job.facts().get("keyframes")
        return cls(job.folder("loger"), plan.key, plan.recipe, plan.frames) if is_usable else None

    @property
    def snapshot(self) -> Path:
        """The network's memory at some finished window, until all are."""
        return self.folder / "memory.pt"

    @property
    def paths(self) -> list[Path]:
        return [self.folder / f"{number:05d}.npz" for number in range(len(spans(self.frames, self.recipe)))]

    @property
    def is_complete(self) -> bool:
        return all(path.exists() for path in self.paths)

    def drop_damaged(self) -> list[Path]:
        """Returns the files that were."""
        damaged = [path for path in (*self.paths, self.snapshot) if path.exists() and not looks_whole(path)]
        for path in damaged:
            path.unlink()
        return damaged

    def write(self, number: int, window: Prediction) -> None:
        with replacing(self.paths[number]) as temporary, np.errstate(over="ignore"):
            pixels = (each.astype(np.float16) for each in (window.local_points, window.conf))
            arrays.save(temporary, Prediction(window.camera_poses, *pixels))

    def windows(self) -> Iterator[Prediction]:
        return (arrays.load(path, Prediction) for path in self.paths)
