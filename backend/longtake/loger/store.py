"""The job's `loger/` folder: raw windows, each written as it finishes.

It is outside the geometry stage's own folder, so that a killed run resumes, and another scale mode needs no network.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from longtake.job import arrays
from longtake.job.folder import Job, replacing, write_json
from longtake.job.recipe import LogerRecipe
from longtake.loger.checkpoint import fingerprint
from longtake.loger.windows import Prediction, spans

_PLAN = "plan.json"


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
        write_json(store.folder / _PLAN, {"key": key, "recipe": asdict(store.recipe), "frames": store.frames})
        return store

    @classmethod
    def open(cls, job: Job) -> "WindowStore | None":
        try:
            plan = json.loads((job.folder("loger") / _PLAN).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return cls(job.folder("loger"), plan["key"], LogerRecipe(**plan["recipe"]), plan["frames"])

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

    def write(self, number: int, window: Prediction) -> None:
        with replacing(self.paths[number]) as temporary, np.errstate(over="ignore"):
            pixels = (each.astype(np.float16) for each in (window.local_points, window.conf))
            arrays.save(temporary, Prediction(window.camera_poses, *pixels))

    def windows(self) -> Iterator[Prediction]:
        return (arrays.load(path, Prediction) for path in self.paths)
