"""What every geometry engine delivers. Pixels are the source's, whatever size the engine worked at."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from longtake.formats.cameras import Lens
from longtake.formats.points import Points
from longtake.job import arrays
from longtake.job.folder import write_json

DEPTH = "depth.npz"


@dataclass(frozen=True)
class Views:
    """The V solved keyframes, in the order of the footage."""

    frame: np.ndarray  # [V] source frame index
    lens: np.ndarray  # [V] index into the lenses
    world_from_camera: np.ndarray  # [V, 4, 4]


@dataclass(frozen=True)
class Tracks:
    """Where points were seen, one row a sighting: the evidence for bundle adjustment."""

    view: np.ndarray  # [T] ascending
    point: np.ndarray  # [T]
    pixel: np.ndarray  # [T, 2]


@dataclass(frozen=True)
class Depth:
    """Depth samples at any pixels: scattered ones from SfM, a coarse grid from a dense engine."""

    frame: np.ndarray  # [S] source frame index, ascending
    pixel: np.ndarray  # [S, 2]
    depth: np.ndarray  # [S] along the camera's axis
    confidence: np.ndarray  # [S] 0 to 1

    def rows(self, frame: int) -> slice:
        start, end = np.searchsorted(self.frame, [frame, frame + 1])
        return slice(start, end)


@dataclass(frozen=True)
class Geometry:
    lenses: list[Lens]
    views: Views
    points: Points
    tracks: Tracks
    depth: Depth

    def write(self, folder: Path) -> None:
        write_json(folder / "lenses.json", [asdict(lens) for lens in self.lenses])
        for name in ("views", "points", "tracks", "depth"):
            arrays.save(folder / f"{name}.npz", getattr(self, name))

    @classmethod
    def read(cls, folder: Path) -> "Geometry":
        return cls(
            [Lens(**lens) for lens in json.loads((folder / "lenses.json").read_bytes())],
            arrays.load(folder / "views.npz", Views),
            arrays.load(folder / "points.npz", Points),
            arrays.load(folder / "tracks.npz", Tracks),
            arrays.load(folder / DEPTH, Depth),
        )
