"""What the frames stage leaves for later ones."""

import json
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from longtake.job.folder import write_json

_INDEX = "frames.json"


@dataclass(frozen=True)
class Keyframes:
    width: int  # of the source; the saved images may be smaller
    height: int
    frame_rate: float
    times: list[float]  # of every frame in the range, from the source's first
    indices: list[int]  # of the source frames that were kept

    def time_spans(self, frames: set[int]) -> str:
        """When these keyframes are, for a message: their five longest runs."""
        runs = [list(run) for is_named, run in groupby(self.indices, frames.__contains__) if is_named]
        longest = sorted(sorted(runs, key=len)[-5:])
        spans = ", ".join(f"{self.times[run[0]]:.1f} to {self.times[run[-1]]:.1f} s" for run in longest)
        return spans + ", and more" * (len(runs) > len(longest))

    def write(self, folder: Path) -> None:
        write_json(folder / _INDEX, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Keyframes":
        return cls(**json.loads((folder / _INDEX).read_bytes()))


def image_path(folder: Path, frame: int) -> Path:
    """Where a stage's folder keeps its picture of a source frame."""
    return folder / f"{frame:06d}.jpg"
