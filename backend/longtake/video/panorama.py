"""Recognising 360-degree footage, which no pinhole camera can follow."""

import sys
from pathlib import Path

import numpy as np

from longtake.job.errors import InputError
from longtake.video.frame import Frame

_UNSTITCHED = {".360", ".insv", ".osv"}  # as GoPro's, Insta360's and DJI's cameras record it
_RECTILINEAR = 4  # among FFmpeg's projections: the ordinary picture of a spatial video
_THUMBNAIL = (256, 128)
_FAINT = 6.0  # grey levels: a difference that shows nothing
_JOINED = 0.3  # the share of the usual difference between distant pixels that is left between neighbours


def refusal(path: Path) -> InputError:
    return InputError(f"'{path}' is 360-degree or VR footage; export a flat view of it, about 90 degrees wide.")


def check_tags(path: Path, mapping: bytes | None) -> None:
    """`mapping` is the track's AVSphericalMapping, which begins with the projection."""
    if path.suffix.lower() in _UNSTITCHED or (mapping and int.from_bytes(mapping[:4], sys.byteorder) != _RECTILINEAR):
        raise refusal(path)


def check_picture(path: Path, frame: Frame) -> None:
    """For one twice as wide as high. Editors drop the tag, but the picture still joins at its sides and has poles."""
    grey = frame.grey(_THUMBNAIL).astype(float)
    across = np.abs(grey - np.roll(grey, _THUMBNAIL[0] // 4, axis=1))
    seam, beside = np.abs(grey[:, 0] - grey[:, -1]).mean(), min(across[:, 0].mean(), across[:, -1].mean())
    is_joined = seam < _JOINED * beside and min(beside, grey[:, 0].std()) > _FAINT  # black bars join too
    if is_joined and across[[0, -1]].mean() < _JOINED * across.mean():
        raise refusal(path)
