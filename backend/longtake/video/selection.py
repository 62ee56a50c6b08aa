"""Choosing keyframes: the sharpest frame in each stretch of camera motion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from longtake.video.images import Size, fitted, resized, size_of
from longtake.video.sources import Frame

_SHARPNESS_SIDE = 640
_FLOW_SIZE = (192, 192)  # whatever the aspect: flow needs room for its patches on both axes
_WINDOW = (0.6, 1.4)  # a keyframe is chosen among the frames this many spacings from the last


@dataclass(frozen=True)
class _Candidate:
    frame: Frame
    sharpness: float
    drift: np.ndarray  # [S, 2] the image motion at sample points, summed since the first frame


def select_keyframes(frames: Iterable[Frame], size: Size, spacing: float) -> Iterator[Frame]:
    """Yield keyframes about `spacing` long sides of image motion apart, holding two frames at most.

    Motion is summed as vectors, so a shaking camera that goes nowhere adds none. The first and last frames
    are kept too, so that the camera's path spans the clip.
    """
    near, far = (spacing * bound for bound in _WINDOW)
    candidates = _measure(frames, size)
    kept = current = next(candidates)
    yield kept.frame
    best = None
    for current in candidates:
        if best and _motion(kept, current) > far:
            kept, best = best, None
            yield kept.frame
        if _motion(kept, current) >= near and (best is None or current.sharpness > best.sharpness):
            best = current
    if best:
        kept = best
        yield kept.frame
    if _motion(kept, current) > near / 10:
        yield current.frame


def every_nth(frames: Iterable[Frame], stride: int) -> Iterator[Frame]:
    """And the last, so that the camera's path spans the clip."""
    for frame in frames:
        if frame.index % stride == 0:
            yield frame
    if frame.index % stride:
        yield frame


def _motion(start: _Candidate, end: _Candidate) -> float:
    """A high quantile, since in a forward walk the middle of the picture hardly moves."""
    return float(np.quantile(np.linalg.norm(end.drift - start.drift, axis=1), 0.75))


def _measure(frames: Iterable[Frame], size: Size) -> Iterator[_Candidate]:
    flow = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    previous, drift = None, np.zeros((1, 2))
    for frame in frames:
        grey = frame.grey(fitted(size, _SHARPNESS_SIDE))
        small = resized(grey, _FLOW_SIZE)
        if previous is not None:
            moves = flow.calc(previous, small, np.zeros((*small.shape, 2), np.float32))[4::8, 4::8]
            drift = drift + moves.reshape(-1, 2) / size_of(small) * size / max(size)
        previous = small
        _, deviation = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))
        yield _Candidate(frame, float(deviation[0, 0]), drift)
