"""Choosing keyframes: the sharpest frame in each stretch of camera motion."""

from collections.abc import Iterable, Iterator

import numpy as np

from longtake.video.frame import Frame
from longtake.video.motion import Measured

_WINDOW = (0.6, 1.4)  # a keyframe is chosen among the frames this many spacings from the last
_FEWEST_SHARED = 0.3  # the share of a keyframe's trails that should reach the next, whatever the flow says


def select_keyframes(candidates: Iterator[Measured], spacing: float) -> Iterator[Frame]:
    """Yield keyframes about `spacing` long sides of image motion apart, holding three frames at most.

    Motion is summed as vectors, so a shaking camera that goes nowhere adds none. The first and last frames
    are kept too, so that the camera's path spans the clip, and so are those on both sides of a break.
    """
    near, far = (spacing * bound for bound in _WINDOW)
    kept = previous = current = next(candidates)
    yield kept.frame
    best = None
    for current in candidates:
        if best and (_motion(kept, current) > far or _is_losing(kept, current)):
            kept, best = best, None
            yield kept.frame
        if _is_losing(kept, current) and previous is not kept:
            kept = previous
            yield kept.frame
        if _is_losing(kept, current):
            kept = current
            yield kept.frame
        elif _motion(kept, current) >= near and (best is None or current.sharpness > best.sharpness):
            best = current
        previous = current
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


def _motion(start: Measured, end: Measured) -> float:
    """A high quantile, since in a forward walk the middle of the picture hardly moves."""
    distances = np.linalg.norm(end.drift - start.drift, axis=1)
    rank = 3 * len(distances) // 4
    return float(np.partition(distances, rank)[rank])


def _is_losing(start: Measured, end: Measured) -> bool:
    """Trails are numbered as they start, so those of `start` come first."""
    shared = np.searchsorted(end.trails, start.trails.max(initial=-1), side="right")
    return bool(shared < _FEWEST_SHARED * max(len(start.trails), len(end.trails)))
