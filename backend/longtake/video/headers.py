"""What an image file says of itself, read without decoding it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot, inf
from numbers import Real
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from longtake.job.reading import MALFORMED
from longtake.video import limits
from longtake.video.images import Orientation, Size, unreadable

Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a phone's largest photo

_ORIENTATIONS = {
    2: Orientation(False, True, False),
    3: Orientation(False, True, True),
    4: Orientation(False, False, True),
    5: Orientation(True, False, False),
    6: Orientation(True, True, False),
    7: Orientation(True, True, True),
    8: Orientation(True, False, True),
}
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # in each of EXIF's units
_FULL_FRAME = hypot(36, 24)  # millimetres across
_PLAUSIBLE = (0.2, 30.0)  # focal lengths, in long sides


@dataclass(frozen=True)
class Header:
    path: Path
    size: Size  # as OpenCV decodes it
    orientation: Orientation  # from there
    focal: float  # in long sides; 0 if unknown

    @classmethod
    def of(cls, path: Path) -> "Header":
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
                exif = Image.Image.getexif(image)  # a PNG's own method would decode it, to look beyond its pixels
                turn = 1 if image.format == "TIFF" else exif.get(Base.Orientation, 1)  # both libraries turn these
                size, focal = image.size, _focal(exif.get_ifd(IFD.Exif), image.size)
        except (*MALFORMED, OSError, SyntaxError):
            raise unreadable(path) from None
        limits.check_size(path, size, limits.IMAGE_PIXELS)
        return cls(path, size, _ORIENTATIONS.get(turn, Orientation()), focal)

    @property
    def upright_size(self) -> Size:
        return self.orientation.size(self.size)


def _focal(tags: Mapping[int, Any], size: Size) -> float:
    """Phones give its equivalent on 35 mm film; other cameras may give only the lens's, and their pixels' pitch."""

    def number(tag: int) -> float:
        value = tags.get(tag)
        return float(value) if isinstance(value, Real) else 0.0

    unit = _MILLIMETRES.get(tags.get(Base.FocalPlaneResolutionUnit, 2), inf)
    long_side = max(number(Base.ExifImageWidth), number(Base.ExifImageHeight)) or max(size)  # before any resizing
    equivalent = number(Base.FocalLengthIn35mmFilm) / _FULL_FRAME * hypot(*size) / max(size)
    focal = equivalent or number(Base.FocalLength) * number(Base.FocalPlaneXResolution) / unit / long_side
    return focal if _PLAUSIBLE[0] < focal < _PLAUSIBLE[1] else 0.0
