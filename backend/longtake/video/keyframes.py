"""What the frames stage leaves for later ones."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from longtake.job.folder import write_json

_INDEX = "frames.json"


@dataclass(frozen=True)
class Keyframes:
    width: int  # of the source; the saved images may be smaller
    height: int
    frame_rate: float
    times: list[float]  # of every source frame
    indices: list[int]  # of the source frames that were kept

    def write(self, folder: Path) -> None:
        write_json(folder / _INDEX, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Keyframes":
        return cls(**json.loads((folder / _INDEX).read_bytes()))


def image_path(folder: Path, frame: int) -> Path:
    """Where a stage's folder keeps its picture of a source frame."""
    return folder / f"{frame:06d}.jpg"
