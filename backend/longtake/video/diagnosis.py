"""Telling from the trails alone, before anything is solved, where footage cannot work."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from longtake.video.keyframes import Keyframes, listed
from longtake.video.trails import Trails

_FOCALS = np.geomspace(0.3, 3, 25)  # in long sides
_REACH = 6  # keyframes over which trails are compared
_FEWEST = 40  # trails
# The share of the motion that a turn leaves unexplained: too little for most of a clip, and for any stretch of one.
_LITTLE, _NONE = 0.05, 0.008
_ZOOM = 0.38  # the logarithm of a change of scale that walking seldom makes within that reach
_ONLY_ZOOM = 0.15  # the share of the motion that it may leave unexplained, nearly everywhere
_STILL, _TREMOR = 5.0, 3e-4  # seconds in which no frame moves by this share of the width
_CREEP = 5e-3  # nor all of them together by this one, as they do in slow motion
_NOTICEABLE = 8  # keyframes in a row

_ADVICE = {
    "turn": "The camera turns on the spot ({}), which shows no depth; step sideways as you turn.",
    "zoom": "The picture zooms ({}), or closes in on something flat; keep to one focal length, and walk instead.",
    "still": "The camera is locked off ({}), which adds nothing to the scene; keep it moving.",
}


def diagnose(keyframes: Keyframes, trails: Trails) -> Iterator[str]:
    frames, size = keyframes.indices, np.array([keyframes.width, keyframes.height])
    parallax, zooming = np.full(len(frames), np.inf), set[int]()
    for start in range(0, len(frames) - 1, _REACH // 2):
        for end in range(min(start + _REACH, len(frames) - 1), start, -1):
            if len(rows := trails.shared(frames[start], frames[end])) >= _FEWEST:
                here, there = (trails.pixel[rows[:: len(rows) // _FEWEST].T] - size / 2) / size.max()
                parallax[start : end + 1] = _unexplained(here, there, 0.5)
                zooming.update(frames[start : end + 1] if _is_zoom(here, there) else ())
                break
    is_turning = parallax < (_LITTLE if np.median(parallax) < _LITTLE else _NONE)
    run = min(_NOTICEABLE, len(frames) // 2)
    if np.convolve(is_turning, np.ones(run)).max() == run:
        yield _ADVICE["turn"].format(keyframes.time_spans(set(np.compress(is_turning, frames).tolist())))
    if zooming:
        yield _ADVICE["zoom"].format(keyframes.time_spans(zooming))
    if rests := _rests(keyframes, trails):
        yield _ADVICE["still"].format(listed(rests))


def _rests(keyframes: Keyframes, trails: Trails) -> list[tuple[float, float]]:
    def stays(first: int, second: int, share: float) -> bool:
        here, there = trails.pixel[trails.shared(first, second).T]
        return len(here) > 0 and bool(np.median(np.abs(there - here)) < share * keyframes.width)

    times, steps = keyframes.times, range(1, len(keyframes.times))
    runs = (list(run) for rests, run in groupby(steps, lambda frame: stays(frame - 1, frame, _TREMOR)) if rests)
    spans = ((run[0] - 1, run[-1]) for run in runs if times[run[-1]] - times[run[0] - 1] > _STILL)
    return [(times[first], times[last]) for first, last in spans if stays(first, last, _CREEP)]


def _is_zoom(here: np.ndarray, there: np.ndarray) -> bool:
    scale = np.std(there - there.mean(0)) / np.std(here - here.mean(0))
    return bool(abs(np.log(scale)) > _ZOOM and _unexplained(here, there, 0.9, scale) < _ONLY_ZOOM)


def _unexplained(here: np.ndarray, there: np.ndarray, quantile: float, zoom: float = 1.0) -> float:
    """The share of the motion that the best turn leaves, at the focal length that suits it best.

    The [N, 2] places in the two pictures are in long sides from the centre.
    """
    focals = np.broadcast_to(_FOCALS[:, None, None], (len(_FOCALS), len(here), 1))
    first, second = (np.dstack([each + 0 * focals, focals]) for each in (here, there / zoom))  # [focals, N, 3]
    first, second = (each / np.linalg.norm(each, axis=2, keepdims=True) for each in (first, second))
    left, _, right = np.linalg.svd(first.swapaxes(1, 2) @ second)
    turned = first @ left @ right
    misses = np.linalg.norm(turned[..., :2] / turned[..., 2:] * focals * zoom - there, axis=2)
    return np.quantile(misses, quantile, axis=1).min() / (np.median(np.linalg.norm(there - here, axis=1)) + 1e-9)
