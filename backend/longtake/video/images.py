"""Reading, writing and resizing 8-bit RGB images. OpenCV sees only bytes, so any path works on any platform."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from longtake.job.errors import InputError

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Orientation:
    """What brings a stored picture upright, in this order."""

    transposed: bool = False
    mirrored: bool = False  # left to right
    flipped: bool = False  # top to bottom

    def size(self, size: Size) -> Size:
        """From stored to upright, or back."""
        return (size[1], size[0]) if self.transposed else size

    def upright(self, image: np.ndarray) -> np.ndarray:
        image = cv2.transpose(image) if self.transposed else image
        image = cv2.flip(image, 1) if self.mirrored else image
        return cv2.flip(image, 0) if self.flipped else np.ascontiguousarray(image)


def read_image(path: Path) -> np.ndarray:
    """[H, W, 3]"""
    return decoded(path, cv2.IMREAD_COLOR_RGB)


def decoded(path: Path, flags: int) -> np.ndarray:
    with suppress(cv2.error):  # an empty file, or a header that claims a billion pixels
        if (image := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is not None:
            return image
    raise unreadable(path)


def unreadable(path: Path) -> InputError:
    return InputError(f"'{path}' is damaged or is not an image; replace it, or move it out of the folder.")


def write_image(path: Path, image: np.ndarray, quality: int = 98) -> None:
    """The format follows the suffix. JPEG keeps colour at full resolution."""
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    _, data = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), jpeg if path.suffix == ".jpg" else [])
    path.write_bytes(data.tobytes())


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def is_same_shape(size: Size, other: Size) -> bool:
    """But for rounding, or a slight crop."""
    return abs(size[0] / size[1] * other[1] / other[0] - 1) <= 0.02


def fitted(size: Size, long_side: int) -> Size:
    """`size` reduced, if need be, to `long_side`; 0 means no limit."""
    factor = min(long_side / max(size), 1.0) if long_side else 1.0
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def within(size: Size, pixels: int) -> Size:
    """`size` reduced, if need be, to that many `pixels`."""
    return fitted(size, round(max(size) * (pixels / (size[0] * size[1])) ** 0.5))


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    return image if size == size_of(image) else cv2.resize(image, size, interpolation=cv2.INTER_AREA)
