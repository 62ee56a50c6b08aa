"""What training leaves in its folder for the report's page."""

from dataclasses import asdict, dataclass
from pathlib import Path

from longtake.job.folder import write_json
from longtake.job.reading import json_in, reading, require, typed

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
        with reading(folder / _HISTORY):
            history = typed(cls, json_in(folder / _HISTORY, parse_constant=lambda not_finite: 0.0))
            require(*(0 < len(curve) == len(history.curves["step"]) for curve in history.curves.values()))
            return history


def picture_paths(folder: Path, frame: int) -> tuple[Path, Path]:
    """The photo and the render."""
    return folder / f"{frame:06d}.photo.jpg", folder / f"{frame:06d}.render.jpg"
