"""A folder of images as a source of frames."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from longtake.job.errors import InputError
from longtake.video.frame import USUAL_RATE, Frame
from longtake.video.headers import Header
from longtake.video.images import Orientation, Size, decoded, is_same_shape, resized
from longtake.video.inputs import Input

Layers = tuple[np.ndarray, np.ndarray | None]  # [H, W, 3] and, unless it is opaque, [H, W] alpha


class Stills:
    frame_rate, is_cut_short = USUAL_RATE, False

    def __init__(self, footage: Input) -> None:
        headers = [Header.of(path) for path in footage.images]
        if footage.model:  # COLMAP solves stored pixels, and crops each camera's a little differently
            self.size, orientations = headers[0].size, [Orientation()] * len(headers)
            odd = [each for each in headers if not is_same_shape(each.size, self.size)]
        else:
            # A phone that points at the ground guesses which way is up; such a picture is turned as the others are.
            self.size = Counter(each.upright_size for each in headers).most_common(1)[0][0]
            usual = next(each.orientation for each in headers if each.upright_size == self.size)
            orientations = [each.orientation if each.upright_size == self.size else usual for each in headers]
            odd = [each for each, turn in zip(headers, orientations, strict=True) if turn.size(each.size) != self.size]
        if odd:
            raise InputError(
                f"'{odd[0].path}' is {'{}x{}'.format(*odd[0].upright_size)} among images of {self.size[0]}x"
                f"{self.size[1]}; move it out of the folder, since all must have one size and orientation."
            )
        self.stored_size, self.focal = self.size, median(each.focal for each in headers)
        self.expected_frames, self._images = len(headers), list(zip(footage.images, orientations, strict=True))

    def frames(self) -> Iterator[Frame]:
        for index, image in enumerate(self._images):
            read = cache(partial(_layers, *image))
            yield Frame(index, index / USUAL_RATE, partial(_rgb, read), partial(_grey, read), partial(_alpha, read))

    def skip_roughly(self, frames: int) -> None:
        self._images = self._images[frames:]


def _layers(path: Path, orientation: Orientation) -> Layers:
    image = decoded(path, cv2.IMREAD_UNCHANGED)
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"'{path}' holds neither 8-bit nor 16-bit colours; save it as a PNG or JPEG.")
    if image.dtype == np.uint16:
        image = cv2.convertScaleAbs(image, alpha=1 / 257)
    image = np.atleast_3d(orientation.upright(image))
    rgb = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.shape[2] == 1 else cv2.COLOR_BGR2RGB)
    return rgb, image[..., 3] if image.shape[2] == 4 and image[..., 3].min() < 255 else None


def _rgb(read: Callable[[], Layers], size: Size) -> np.ndarray:
    return resized(read()[0], size)


def _grey(read: Callable[[], Layers], size: Size) -> np.ndarray:
    return resized(cv2.cvtColor(read()[0], cv2.COLOR_RGB2GRAY), size)


def _alpha(read: Callable[[], Layers]) -> np.ndarray | None:
    return read()[1]
