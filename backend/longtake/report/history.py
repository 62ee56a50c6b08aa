"""What training leaves in its folder for the report's page."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from longtake.job.folder import write_json

_HISTORY = "history.json"


@dataclass(frozen=True)
class Score:
    """How well one keyframe is reproduced."""

    frame: int
    psnr: float
    ssim: float
    l1: float


@dataclass(frozen=True)
class History:
    curves: dict[str, list[float]]  # each as long as curves["step"]
    scores: list[Score]  # of the held-out keyframes, or else of a few that were trained on
    shown: list[int]  # the frames that have pictures

    def write(self, folder: Path) -> None:
        write_json(folder / _HISTORY, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "History":
        content = json.loads((folder / _HISTORY).read_bytes())
        return cls(content["curves"], [Score(**score) for score in content["scores"]], content["shown"])


def picture_paths(folder: Path, frame: int) -> tuple[Path, Path]:
    """The photo and the render."""
    return folder / f"{frame:06d}.photo.jpg", folder / f"{frame:06d}.render.jpg"
