"""Pictures that say what to ignore in each frame. A mask is [H, W] uint8: 255 to use a pixel, 0 to ignore it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from longtake.job.errors import InputError
from longtake.video.images import Size, decoded, is_same_shape, resized, size_of, write_image
from longtake.video.inputs import Input


@dataclass(frozen=True)
class Masks:
    """The user's: one for each frame in the order of their names, or one for all."""

    folder: Path
    paths: tuple[Path, ...]

    @classmethod
    def at(cls, folder: Path) -> "Masks":
        return cls(folder, Input.of_images(folder).images)

    def check_count(self, frames: int, is_whole: bool = True) -> None:
        """Unless `is_whole`, the footage may go on after those `frames`."""
        if 1 < len(self.paths) < frames or (is_whole and len(self.paths) > frames):
            raise InputError(
                f"'{self.folder}' has {len(self.paths)} masks, which is neither one for each frame nor one for all."
            )

    def of(self, frame: int, size: Size, stored_size: Size | None = None) -> np.ndarray:
        """Where the footage's pixels are not square, a mask may also have the shape of its `stored_size`."""
        if frame >= len(self.paths):
            self.check_count(frame + 1)
        path = self.paths[frame % len(self.paths)]
        picture = np.atleast_3d(decoded(path, cv2.IMREAD_UNCHANGED))
        (width, height), white = size_of(picture), np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
        if not any(is_same_shape((width, height), each) for each in (size, stored_size or size)):
            raise InputError(f"The mask '{path}' is {width}x{height}, which is not the shape of the footage.")
        has_alpha = picture.shape[2] == 4 and picture[..., 3].min() < white
        level = picture[..., 3] if has_alpha else picture[..., :3].max(2)
        half = white / 2 if level.max() > 1 else 0.5  # segmentation tools write ones and zeros
        return mask_of(level > half, size)


def mask_of(is_used: np.ndarray, size: Size) -> np.ndarray:
    return _sharp(resized(np.uint8(255) * is_used, size))


def write_mask(folder: Path, frame: int, mask: np.ndarray) -> None:
    write_image(_path(folder, frame), np.dstack([mask] * 3))


def read_mask(folder: Path, frame: int, size: Size) -> np.ndarray | None:
    """The one that a stage's folder keeps beside its picture, if any."""
    path = _path(folder, frame)
    return _sharp(resized(decoded(path, cv2.IMREAD_GRAYSCALE), size)) if path.is_file() else None


def _sharp(mask: np.ndarray) -> np.ndarray:
    """A pixel that is partly ignored is ignored."""
    return np.uint8(255) * (mask > 230)


def _path(folder: Path, frame: int) -> Path:
    return folder / f"{frame:06d}.mask.jpg"
