"""The tracked camera: cameras.json and trajectory.tum."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from longtake.formats.poses import quaternion_track
from longtake.job.errors import InputError
from longtake.job.folder import CAMERAS, FORMAT_VERSION, TRAJECTORY

# A frame's keys in the file, and the track's arrays that hold them.
_COLUMNS = {
    "time": "times",
    **{name: name for name in ("shot", "solved", "keyframe", "intrinsics", "exposure", "world_from_camera")},
    "uncorrected_world_from_camera": "uncorrected",
}


@dataclass(frozen=True)
class Pinhole:
    """Intrinsics in pixels. The centre of the top left pixel is (0.5, 0.5)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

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
        columns = {name: getattr(self, name)[self.shot == shot] for name in _COLUMNS.values()}
        return replace(self, **columns | {"shot": columns["shot"] - shot})

    def pinhole_at(self, frame: int) -> Pinhole:
        return Pinhole(self.pinhole.width, self.pinhole.height, *self.intrinsics[frame].tolist())

    @property
    def indices(self) -> range:
        return range(self.start, self.start + len(self.times))

    def encode(self) -> bytes:
        columns = [getattr(self, name) for name in _COLUMNS.values()]
        values = [(each.round(9) if each.ndim > 1 else each).tolist() for each in columns]
        frames = [dict(zip(("index", *_COLUMNS), row, strict=True)) for row in zip(self.indices, *values, strict=True)]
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
        content = json.loads(text)
        return cls(
            Pinhole(**content["intrinsics"]),
            [Lens(**lens) for lens in content["source_lenses"]],
            content["frame_rate"],
            start=content["frames"][0]["index"],
            **{name: np.array([frame[key] for frame in content["frames"]]) for key, name in _COLUMNS.items()},
        )

    def write(self, folder: Path) -> None:
        (folder / CAMERAS).write_bytes(self.encode())
        xyzw = np.roll(quaternion_track(self.world_from_camera), -1, axis=1)
        table = np.column_stack([self.indices, self.world_from_camera[:, :3, 3], xyzw])
        np.savetxt(folder / TRAJECTORY, table, fmt=["%d"] + ["%.9f"] * 7)

    @classmethod
    def read(cls, folder: Path) -> "CameraTrack":
        try:
            return cls.decode((folder / CAMERAS).read_bytes())
        except FileNotFoundError:
            raise InputError(f"'{folder}' has no cameras yet; run the job at least until refine.") from None
        except (ValueError, LookupError, TypeError):
            raise InputError(f"'{folder / CAMERAS}' is damaged; run the job again to restore it.") from None
