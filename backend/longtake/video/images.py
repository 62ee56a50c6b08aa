"""Reading, writing and resizing 8-bit RGB images. OpenCV sees only bytes, so any path works on any platform."""

from pathlib import Path

import cv2
import numpy as np

from longtake.job.errors import InputError

Size = tuple[int, int]  # width, height


def read_image(path: Path, *, exif_rotation: bool = True) -> np.ndarray:
    """[H, W, 3]"""
    return decoded(path, cv2.IMREAD_COLOR_RGB | (0 if exif_rotation else cv2.IMREAD_IGNORE_ORIENTATION))


def decoded(path: Path, flags: int) -> np.ndarray:
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, flags) if data.size else None
    if image is None:
        raise InputError(f"'{path}' is damaged or is not an image.")
    return image


def write_image(path: Path, image: np.ndarray, quality: int = 98) -> None:
    """The format follows the suffix. JPEG keeps colour at full resolution."""
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    _, data = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), jpeg if path.suffix == ".jpg" else [])
    path.write_bytes(data.tobytes())


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def fitted(size: Size, long_side: int) -> Size:
    """`size` reduced, if need be, to `long_side`; 0 means no limit."""
    factor = min(long_side / max(size), 1.0) if long_side else 1.0
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def within(size: Size, pixels: int) -> Size:
    """`size` reduced, if need be, to that many `pixels`."""
    return fitted(size, round(max(size) * (pixels / (size[0] * size[1])) ** 0.5))


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    return image if size == size_of(image) else cv2.resize(image, size, interpolation=cv2.INTER_AREA)
