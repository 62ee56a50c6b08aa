"""What every geometry engine delivers. Pixels are the source's, whatever size the engine worked at."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from longtake.formats.cameras import Lens
from longtake.formats.points import Points
from longtake.geometry.groups import ranks
from longtake.job import arrays
from longtake.job.folder import write_json
from longtake.parallel import concurrently

DEPTH = "depth.npz"
_CELLS = 6  # along the long side
_PIECE, _AT_ONCE = 2_500, 8  # points, and pieces


@dataclass(frozen=True)
class Views:
    """The V keyframes that have a pose, in the order of the footage."""

    frame: np.ndarray  # [V] source frame index
    lens: np.ndarray  # [V] index into the lenses
    world_from_camera: np.ndarray  # [V, 4, 4]
    shot: np.ndarray  # [V] from 0; each shot has a world of its own
    solved: np.ndarray  # [V] bool; the others are the best estimate of the motion

    @classmethod
    def of(cls, frame: np.ndarray, world_from_camera: np.ndarray) -> "Views":
        """Solved views of one shot, through one lens."""
        zeros = np.zeros(len(frame), int)
        return cls(frame, zeros, world_from_camera, zeros, zeros == 0)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: np.ndarray) -> "Views":
        return Views(*(getattr(self, each.name)[rows] for each in fields(self)))


@dataclass(frozen=True)
class Tracks:
    """Where points were seen, one row a sighting: the evidence for bundle adjustment."""

    view: np.ndarray  # [T] ascending
    point: np.ndarray  # [T]
    pixel: np.ndarray  # [T, 2]

    @classmethod
    def none(cls) -> "Tracks":
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 2)))

    def where(self, is_kept: np.ndarray, least: int = 2) -> tuple["Tracks", np.ndarray]:
        """Those of the [T] kept sightings whose point keeps `least`, renumbered; and the points' old numbers."""
        is_kept = is_kept & (np.bincount(self.point, is_kept)[self.point] >= least)
        points, point = np.unique(self.point[is_kept], return_inverse=True)
        return Tracks(self.view[is_kept], point, self.pixel[is_kept]), points

    def rows(self, view: int) -> slice:
        return slice(*np.searchsorted(self.view, [view, view + 1]))

    def in_pieces(self, work: Callable[[np.ndarray, np.ndarray, "Tracks"], None]) -> None:
        """Hand out so few points at a time that they take little memory: their rows, numbers and tracks."""

        def work_on(rows: np.ndarray) -> None:
            points, point = np.unique(self.point[rows], return_inverse=True)
            work(rows, points, Tracks(self.view[rows], point, self.pixel[rows]))

        piece = self.point // _PIECE
        pieces = np.split(piece.argsort(stable=True), np.bincount(piece).cumsum())
        list(concurrently(work_on, filter(len, pieces), _AT_ONCE))

    def longest(self, per_view: int, side: float) -> np.ndarray:
        """[T] the sightings of each view's longest tracks, spread over a picture whose long side is `side`."""
        lengths = np.bincount(self.point)[self.point]
        cell = self.view * _CELLS**2 + (self.pixel * _CELLS / side).astype(int).clip(0, _CELLS - 1) @ (1, _CELLS)
        is_chosen = ranks(self.view, ranks(cell, -lengths) - lengths / 1e4) < per_view
        return np.bincount(self.point, is_chosen)[self.point] > 0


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

    def shot_of_points(self) -> np.ndarray:
        """[P]. Points without sightings come only from engines that find one shot."""
        shots = np.zeros(len(self.points), int)
        shots[self.tracks.point] = self.views.shot[self.tracks.view]
        return shots

    def write(self, folder: Path) -> None:
        write_cameras(folder, self.lenses, self.views)
        for name in ("points", "tracks", "depth"):
            arrays.save(folder / f"{name}.npz", getattr(self, name))

    @classmethod
    def read(cls, folder: Path) -> "Geometry":
        return cls(
            *read_cameras(folder),
            arrays.load(folder / "points.npz", Points),
            arrays.load(folder / "tracks.npz", Tracks),
            arrays.load(folder / DEPTH, Depth),
        )


def write_cameras(folder: Path, lenses: list[Lens], views: Views) -> None:
    write_json(folder / "lenses.json", [asdict(lens) for lens in lenses])
    arrays.save(folder / "views.npz", views)


def read_cameras(folder: Path) -> tuple[list[Lens], Views]:
    lenses = [Lens(**lens) for lens in json.loads((folder / "lenses.json").read_bytes())]
    return lenses, arrays.load(folder / "views.npz", Views)
