"""The tracked camera: cameras.json and trajectory.tum."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from longtake.formats.ply import is_sound
from longtake.formats.poses import is_rigid, quaternion_track
from longtake.job.errors import LongtakeError
from longtake.job.folder import CAMERAS, FORMAT_VERSION, TRAJECTORY
from longtake.job.reading import json_in, reading, require, typed

# The track's arrays, each with a frame's key in the file, and the type and shape of its value.
_COLUMNS: dict[str, tuple[str, type, tuple[int, ...]]] = {
    "times": ("time", float, ()),
    "shot": ("shot", int, ()),
    "solved": ("solved", bool, ()),
    "keyframe": ("keyframe", bool, ()),
    "intrinsics": ("intrinsics", float, (4,)),
    "exposure": ("exposure", float, (3,)),
    "world_from_camera": ("world_from_camera", float, (4, 4)),
    "uncorrected": ("uncorrected_world_from_camera", float, (4, 4)),
}
_LONGEST_SIDE, _MOST_PIXELS, _LAST_FRAME, _STOPS = 2**16, 2**28, 10**9, 64  # far beyond any camera's


@dataclass(frozen=True)
class Pinhole:
    """Intrinsics in pixels. The centre of the top left pixel is (0.5, 0.5)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def is_possible(self) -> bool:
        sides = self.width, self.height
        is_held = min(sides) > 0 and max(sides) <= _LONGEST_SIDE and self.width * self.height <= _MOST_PIXELS
        return is_held and min(self.fx, self.fy) > 0 and is_sound(np.array([self.fx, self.fy, self.cx, self.cy], float))

    def resized(self, width: int, height: int) -> "Pinhole":
        x, y = width / self.width, height / self.height
        return Pinhole(width, height, self.fx * x, self.fy * y, self.cx * x, self.cy * y)

    def scaled(self, factor: float) -> "Pinhole":
        return self.resized(max(round(self.width * factor), 1), max(round(self.height * factor), 1))

    def project(self, points: np.ndarray) -> np.ndarray:
        """[N, 3] points in the camera's frame to [N, 2] pixels."""
        return points[:, :2] / points[:, 2:] * (self.fx, self.fy) + (self.cx, self.cy)


@dataclass(frozen=True)
class Lens:
    """The camera that took the footage, as one of COLMAP's models with its parameters in COLMAP's order."""

    model: str
    width: int
    height: int
    params: list[float]


@dataclass(frozen=True)
class CameraTrack:
    """One pose for each of F frames: all of the source's, or a range of them."""

    pinhole: Pinhole  # after undistortion, at the source's size
    lenses: list[Lens]  # before it; several only from a COLMAP data set
    frame_rate: float
    times: np.ndarray  # [F] seconds from the source's first frame
    shot: np.ndarray  # [F] from 0; each shot has a world of its own
    solved: np.ndarray  # [F] bool: from what the frame shows; the others are estimated
    keyframe: np.ndarray  # [F] bool: solved, and given to training
    intrinsics: np.ndarray  # [F, 4] fx, fy, cx, cy: the pinhole's, unless stabilisation or focusing changed them
    exposure: np.ndarray  # [F, 3] the stops by which the frame's red, green and blue are brighter than the splats'
    world_from_camera: np.ndarray  # [F, 4, 4]
    uncorrected: np.ndarray  # [F, 4, 4] the same before training corrected it
    start: int = 0  # the source's index of the first of them

    def of_shot(self, shot: int) -> "CameraTrack":
        """Its poses alone, as the only shot. They no longer count as the source's frames."""
        columns = {name: getattr(self, name)[self.shot == shot] for name in _COLUMNS}
        return replace(self, **columns | {"shot": columns["shot"] - shot})

    def pinhole_at(self, frame: int) -> Pinhole:
        return Pinhole(self.pinhole.width, self.pinhole.height, *self.intrinsics[frame].tolist())

    @property
    def indices(self) -> range:
        return range(self.start, self.start + len(self.times))

    def encode(self) -> bytes:
        columns, keys = [getattr(self, name) for name in _COLUMNS], [key for key, *_ in _COLUMNS.values()]
        values = [(each.round(9) if each.ndim > 1 else each).tolist() for each in columns]
        frames = [dict(zip(("index", *keys), row, strict=True)) for row in zip(self.indices, *values, strict=True)]
        content = {
            "format_version": FORMAT_VERSION,
            "intrinsics": asdict(self.pinhole),
            "source_lenses": [asdict(lens) for lens in self.lenses],
            "frame_rate": self.frame_rate,
            "frames": frames,
        }
        return json.dumps(content).encode()

    @classmethod
    def decode(cls, text: bytes) -> "CameraTrack":
        return cls._of(json.loads(text))

    @classmethod
    def _of(cls, content: dict[str, Any]) -> "CameraTrack":
        frames = content["frames"]
        columns: dict[str, np.ndarray] = {
            name: np.array([frame[key] for frame in frames]).astype(kind, casting="safe").reshape(len(frames), *shape)
            for name, (key, kind, shape) in _COLUMNS.items()
        }
        return cls(
            typed(Pinhole, content["intrinsics"]),
            typed(list[Lens], content["source_lenses"]),
            typed(float, content["frame_rate"]),
            start=typed(int, frames[0]["index"]),
            **columns,
        )

    def write(self, folder: Path) -> None:
        if not all(np.isfinite(getattr(self, name)).all() for name in _COLUMNS):
            raise LongtakeError("The cameras came out with values that are not finite; try other settings or frames.")
        (folder / CAMERAS).write_bytes(self.encode())
        xyzw = np.roll(quaternion_track(self.world_from_camera), -1, axis=1)
        table = np.column_stack([self.indices, self.world_from_camera[:, :3, 3], xyzw])
        np.savetxt(folder / TRAJECTORY, table, fmt=["%d"] + ["%.9f"] * 7)

    @classmethod
    def read(cls, folder: Path) -> "CameraTrack":
        with reading(folder / CAMERAS, "run the job again, at least until refine"):
            track = cls._of(json_in(folder / CAMERAS))
            require(*(is_sound(getattr(track, name)) for name in _COLUMNS))
            require(is_rigid(track.world_from_camera), is_rigid(track.uncorrected), track.shot.min() >= 0)
            require(track.pinhole.is_possible, track.lenses, track.intrinsics[:, :2].min() > 0)
            require(1e-4 < track.frame_rate < 1e6, 0 <= track.start < _LAST_FRAME, abs(track.exposure).max() < _STOPS)
            return track
