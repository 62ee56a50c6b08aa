"""What the frames stage leaves for later ones."""

from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from longtake.job.folder import write_json
from longtake.job.reading import read_json

_INDEX = "frames.json"


@dataclass(frozen=True)
class Keyframes:
    width: int  # of the source; the saved images may be smaller
    height: int
    frame_rate: float
    times: list[float]  # of every frame in the range, from the source's first
    indices: list[int]  # of the source frames that were kept
    focal: float = 0.0  # in long sides, as the camera recorded it; 0 if it did not

    def time_spans(self, frames: set[int]) -> str:
        """When these keyframes are, for a message."""
        runs = [list(run) for is_named, run in groupby(self.indices, frames.__contains__) if is_named]
        return listed([(self.times[run[0]], self.times[run[-1]]) for run in runs])

    def write(self, folder: Path) -> None:
        write_json(folder / _INDEX, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Keyframes":
        return read_json(folder / _INDEX, cls)


def listed(spans: list[tuple[float, float]]) -> str:
    """The five longest of these times, for a message."""
    longest = sorted(sorted(spans, key=lambda span: span[1] - span[0])[-5:])
    return ", ".join(f"{begin:.1f} to {end:.1f} s" for begin, end in longest) + ", and more" * (len(spans) > 5)


def image_path(folder: Path, frame: int) -> Path:
    """Where a stage's folder keeps its picture of a source frame."""
    return folder / f"{frame:06d}.jpg"
