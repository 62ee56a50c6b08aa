"""Dense depth, one file a keyframe, so that no stage holds more than a few."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from longtake.job import arrays
from longtake.video.images import Size

_DOUBTFUL = 0.15  # the share of each frame's pixels, the least confident, that is dropped
_TYPICAL = 0.8  # the quantile of a frame's confidence that counts as full: the network's own level varies a hundredfold
_HOPELESS = 0.1  # of that; it drops all of a large sky
_EDGE = 0.04  # how far inverse depth may bend within three pixels, relative to itself; on a plane it does not at all


@dataclass(frozen=True)
class DepthMap:
    depth: np.ndarray  # [h, w] along the camera's axis; it spans the source's picture
    confidence: np.ndarray  # [h, w] 0 to 1, and 0 where the depth must not be used

    @classmethod
    def filtered(cls, depth: np.ndarray, probability: np.ndarray) -> "DepthMap":
        """At half the size. Across an edge, the network smears points from the near surface to the far one."""
        is_sound = np.isfinite(depth) & (depth > 0) & np.isfinite(probability)
        inverse, probability = 1 / np.where(is_sound, depth, 1), np.where(is_sound, probability, 0)
        doubtful, typical = np.quantile(probability, [_DOUBTFUL, _TYPICAL])
        square = np.ones((3, 3), np.uint8)
        bend = np.abs(cv2.dilate(inverse, square) + cv2.erode(inverse, square) - 2 * inverse)
        on_edge = cv2.dilate((bend > _EDGE * inverse).view(np.uint8), square).view(bool)
        is_kept = is_sound & ~on_edge & (probability >= max(doubtful, _HOPELESS * typical))
        confidence = np.where(is_kept, np.minimum(probability / (typical + 1e-12), 1), 0)
        height, width = depth.shape
        inverse, confidence = (each.reshape(height // 2, 2, width // 2, 2) for each in (inverse, confidence))
        return cls((1 / inverse.mean((1, 3))).astype(np.float32), confidence.min((1, 3)).astype(np.float16))

    def at(self, pixels: np.ndarray, source: Size) -> tuple[np.ndarray, np.ndarray]:
        """The depth and confidence at [N, 2] of the source's pixels."""
        size = np.array(self.depth.shape[::-1])
        x, y = (pixels * size / source).astype(int).clip(0, size - 1).T
        return self.depth[y, x], self.confidence[y, x]

    def write(self, folder: Path, frame: int) -> None:
        _path(folder, frame).parent.mkdir(exist_ok=True)
        arrays.save(_path(folder, frame), self)

    @classmethod
    def read(cls, folder: Path, frame: int) -> "DepthMap":
        return arrays.load(_path(folder, frame), cls)


def pixel_centres(shape: tuple[int, ...], source: Size) -> np.ndarray:
    """[h, w, 2] of a map that spans the source, in the source's pixels."""
    return (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5) * source / shape[::-1]


def maps_folder(folder: Path) -> Path:
    return folder / "maps"


def _path(folder: Path, frame: int) -> Path:
    return maps_folder(folder) / f"{frame:06d}.npz"
