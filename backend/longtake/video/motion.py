"""How the picture moves: coarsely everywhere, by optical flow, and exactly at corners."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from longtake.parallel import CORES, ahead, concurrently
from longtake.video.frame import Frame
from longtake.video.images import Size, resized, size_of, within

_TRACKING_PIXELS = 640 * 360
_FLOW_SIZE = (192, 192)  # whatever the aspect: flow needs room for its patches on both axes
_SAMPLES = np.s_[4::8, 4::8]  # of the flow
_CORNERS = 500
_REFILL = 0.8  # new corners are sought once the trails have fallen to this share
_PATCH = (16, 16)  # OpenCV's vector code takes 8 columns at a time
_ROUND_TRIP = 0.5  # pixels by which a corner may miss its start when followed back
_ALIKE = 0.65  # of its contrast, at most, may a patch change in a step; any two can be aligned somehow
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
_AT_ONCE = 4  # frames at each step of the work
_TEAMS = min(max(CORES // 3, 1), 6)  # threads that share the corners; each builds a pyramid of its own


@dataclass(frozen=True)
class Measured:
    frame: Frame
    sharpness: float
    brightest: float  # grey level
    drift: np.ndarray  # [S, 2] the flow at sample points in long sides, summed since the first frame
    pan: np.ndarray  # [2] the typical flow from the frame before, in the source's pixels; NaN if it explains nothing
    trails: np.ndarray  # [C] ascending
    corners: np.ndarray  # [C, 2] in the source's pixels


@dataclass(frozen=True)
class _Look:
    """All that one frame says by itself."""

    frame: Frame
    sharpness: float
    brightest: float
    small: np.ndarray  # grey, at the flow's size
    detail: np.ndarray  # grey less its blur, which exposure hardly changes
    contrast: np.ndarray  # of a patch of that


def measure(frames: Iterable[Frame], size: Size) -> Iterator[Measured]:
    """Only the corners must wait for the frame before; all else is done for several frames at once."""
    looks = concurrently(partial(_look_at, within(size, _TRACKING_PIXELS)), frames, _AT_ONCE)
    flows = concurrently(lambda pair: (pair[1], *_flow(*pair)), _after_each_other(looks), _AT_ONCE)
    with ThreadPoolExecutor(_TEAMS) as pool:
        tracker, drift = _Tracker(pool), np.zeros((1, 2))
        for look, flow, pan in ahead(flows):
            tracker.advance(look, flow)
            drift = drift + flow[_SAMPLES].reshape(-1, 2) * size / max(size)
            corners = ((tracker.corners + 0.5) * size / size_of(look.detail)).astype(np.float32)
            yield Measured(look.frame, look.sharpness, look.brightest, drift, pan * size, tracker.trails, corners)


def _look_at(size: Size, frame: Frame) -> _Look:
    grey = frame.grey(size)
    _, deviation = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))
    detail = cv2.addWeighted(grey, 1.5, cv2.blur(grey, (21, 21)), -1.5, 128)
    contrast = cv2.blur(cv2.absdiff(detail, np.full_like(detail, 128)), _PATCH)
    return _Look(frame, float(deviation[0, 0]), float(grey.max()), resized(grey, _FLOW_SIZE), detail, contrast)


def _after_each_other(looks: Iterable[_Look]) -> Iterator[tuple[_Look | None, _Look]]:
    before = None
    for look in looks:
        yield before, look
        before = look


def _flow(before: _Look | None, after: _Look) -> tuple[np.ndarray, np.ndarray]:
    """And the pan, both in shares of the picture."""
    flow: np.ndarray = np.zeros((*_FLOW_SIZE, 2), np.float32)
    if not before:
        return flow, np.full(2, np.nan)
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    optical_flow.setFinestScale(1)
    flow = optical_flow.calc(before.small, after.small, flow) / np.float32(_FLOW_SIZE[0])
    return flow, _pan(before.small, after.small, np.median(flow[_SAMPLES], axis=(0, 1)))


def _pan(before: np.ndarray, after: np.ndarray, slide: np.ndarray) -> np.ndarray:
    """`slide`, if it does bring the one picture over the other."""
    (x, y), (width, height) = np.round(slide.clip(-0.5, 0.5) * _FLOW_SIZE).astype(int), _FLOW_SIZE
    here = before[max(-y, 0) : height - y : 3, max(-x, 0) : width - x : 3].ravel()
    there = after[max(y, 0) : height + y : 3, max(x, 0) : width + x : 3].ravel()
    is_alike = min(here.std(), there.std()) > 2 and np.corrcoef(here, there)[0, 1] > 0.7
    return slide if is_alike else np.full(2, np.nan)


class _Tracker:
    """Lucas-Kanade from where the flow points, so that a long step needs no deep pyramid."""

    def __init__(self, pool: Executor) -> None:
        self.trails, self.corners = np.zeros(0, np.int32), np.zeros((0, 2), np.float32)
        self._pool, self._started, self._after_refill = pool, 0, 0
        self._last: _Look

    def advance(self, look: _Look, flow: np.ndarray) -> None:
        """`flow` leads from the last picture to this one, in shares of the picture."""
        if len(self.corners):
            shares = np.array_split(self.corners, min(_TEAMS, len(self.corners)))
            found = self._pool.map(partial(_follow, self._last, look, flow), shares)
            onward, is_kept = map(np.concatenate, zip(*found, strict=True))
            self.trails, self.corners = self.trails[is_kept], onward[is_kept]
        self._last = look
        if len(self.corners) <= _REFILL * self._after_refill:
            self._refill()

    def _refill(self) -> None:
        half = cv2.pyrDown(self._last.detail)
        apart = max(round(0.45 * (half.size / _CORNERS) ** 0.5), 2)
        taken = np.zeros(half.shape, np.uint8)
        x, y = (self.corners / 2).round().astype(int).T
        taken[y, x] = 1
        free = 1 - cv2.dilate(taken, np.ones((2 * apart + 1,) * 2, np.uint8))
        found = cv2.goodFeaturesToTrack(half, _CORNERS - len(self.corners), 0.002, apart, mask=free)
        fresh = 2 * found[:, 0] if found is not None else self.corners[:0]
        self.corners = np.concatenate([self.corners, fresh])
        self.trails = np.concatenate([self.trails, self._started + np.arange(len(fresh), dtype=np.int32)])
        self._started, self._after_refill = self._started + len(fresh), len(self.corners)


def _follow(before: _Look, after: _Look, flow: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[C, 2] where the corners have gone, and [C] which have held."""
    size = np.array(size_of(after.detail), np.float32)
    x, y = (corners / size * _FLOW_SIZE).astype(int).T
    onward, differences = _lucas_kanade(before.detail, after.detail, corners, corners + flow[y, x] * size, 2)
    back, _ = _lucas_kanade(after.detail, before.detail, onward, corners.copy(), 0)
    x, y = corners.astype(int).T
    is_alike, is_inside = differences < _ALIKE * before.contrast[y, x] + 0.5, (onward >= 2) & (onward <= size - 3)
    return onward, is_alike & is_inside.all(1) & (np.linalg.norm(back - corners, axis=1) < _ROUND_TRIP)


def _lucas_kanade(
    source: np.ndarray, target: np.ndarray, corners: np.ndarray, guesses: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """[C, 2] where the corners are in the target, and [C] how much their patches differ there on average."""
    found, is_found, differences = cv2.calcOpticalFlowPyrLK(
        source, target, corners, guesses, None, None, _PATCH, levels, _STOP, cv2.OPTFLOW_USE_INITIAL_FLOW, 2e-5
    )
    return found, np.where(is_found, differences, np.inf)[:, 0]
