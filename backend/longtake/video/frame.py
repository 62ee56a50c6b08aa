"""Videos and image folders as one thing: a stream of upright frames with their times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from longtake.video.images import Size

USUAL_RATE = 24.0  # frames a second, for footage that has no times of its own


@dataclass(frozen=True)
class Frame:
    """Converts its pixels only on request, since most frames are only ever needed as thumbnails."""

    index: int
    time: float  # seconds from the first frame
    rgb: Callable[[Size], np.ndarray]  # [H, W, 3] uint8, in sRGB
    grey: Callable[[Size], np.ndarray]  # [H, W] uint8
    alpha: Callable[[], np.ndarray | None] = lambda: None  # [H, W] uint8 at its own size, unless it is opaque
    is_damaged: bool = False  # its pixels are then the decoder's guess

    @classmethod
    def lost(cls, index: int, time: float) -> "Frame":
        """A black one."""
        return cls(index, time, lambda size: np.dstack([_black(size)] * 3), _black, is_damaged=True)


class Source(Protocol):
    size: Size  # as displayed: upright, with square pixels
    stored_size: Size  # upright, in the file's own pixels
    focal: float  # in long sides, as the camera recorded it; 0 if it did not
    frame_rate: float  # as the file claims
    expected_frames: int  # for progress only: headers can be wrong
    is_cut_short: bool  # known once every frame has been read

    def frames(self) -> Iterator[Frame]:
        """Only once."""

    def skip_roughly(self, frames: int) -> None:
        """Have `frames()` begin near there, quickly. Its indices and times then count from that place."""


def _black(size: Size) -> np.ndarray:
    return np.zeros(size[::-1], np.uint8)
