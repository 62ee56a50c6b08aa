"""How the picture moves: coarsely everywhere, by optical flow, and exactly at corners."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from longtake.parallel import ahead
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


@dataclass(frozen=True)
class Measured:
    frame: Frame
    sharpness: float
    brightest: float  # grey level
    drift: np.ndarray  # [S, 2] the flow at sample points in long sides, summed since the first frame
    pan: np.ndarray  # [2] the typical flow from the frame before, in the source's pixels; NaN if it explains nothing
    trails: np.ndarray  # [C] ascending
    corners: np.ndarray  # [C, 2] in the source's pixels


def measure(frames: Iterable[Frame], size: Size) -> Iterator[Measured]:
    """Decoding, the flow and the corners each have a thread."""
    tracker, drift = _Tracker(), np.zeros((1, 2))
    greys = ahead((frame, frame.grey(within(size, _TRACKING_PIXELS))) for frame in frames)
    for frame, grey, flow, pan in ahead(_with_flow(greys)):
        tracker.advance(grey, flow)
        drift = drift + flow[_SAMPLES].reshape(-1, 2) * size / max(size)
        _, deviation = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))
        corners = ((tracker.corners + 0.5) * size / size_of(grey)).astype(np.float32)
        yield Measured(frame, float(deviation[0, 0]), float(grey.max()), drift, pan * size, tracker.trails, corners)


def _with_flow(greys: Iterable[tuple[Frame, np.ndarray]]) -> Iterator[tuple[Frame, np.ndarray, np.ndarray, np.ndarray]]:
    """Each frame with its grey picture, and the flow and the pan into it, in shares of the picture."""
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    optical_flow.setFinestScale(1)
    previous, flow, pan = None, np.zeros((*_FLOW_SIZE, 2), np.float32), np.full(2, np.nan)
    for frame, grey in greys:
        small = resized(grey, _FLOW_SIZE)
        if previous is not None:
            flow = optical_flow.calc(previous, small, np.zeros_like(flow)) / np.float32(_FLOW_SIZE[0])
            pan = _pan(previous, small, np.median(flow[_SAMPLES], axis=(0, 1)))
        previous = small
        yield frame, grey, flow, pan


def _pan(before: np.ndarray, after: np.ndarray, slide: np.ndarray) -> np.ndarray:
    """`slide`, if it does bring the one picture over the other."""
    (x, y), (width, height) = np.round(slide.clip(-0.5, 0.5) * _FLOW_SIZE).astype(int), _FLOW_SIZE
    here = before[max(-y, 0) : height - y : 3, max(-x, 0) : width - x : 3].ravel()
    there = after[max(y, 0) : height + y : 3, max(x, 0) : width + x : 3].ravel()
    is_alike = min(here.std(), there.std()) > 2 and np.corrcoef(here, there)[0, 1] > 0.7
    return slide if is_alike else np.full(2, np.nan)


class _Tracker:
    """Lucas-Kanade from where the flow points, so that a long step needs no deep pyramid."""

    def __init__(self) -> None:
        self.trails, self.corners = np.zeros(0, np.int32), np.zeros((0, 2), np.float32)
        self._detail: np.ndarray = np.zeros((0, 0), np.uint8)
        self._started = self._after_refill = 0

    def advance(self, grey: np.ndarray, flow: np.ndarray) -> None:
        """`flow` leads from the last picture to this one, in shares of the picture."""
        detail = cv2.addWeighted(grey, 1.5, cv2.blur(grey, (21, 21)), -1.5, 128)  # exposure hardly changes it
        if len(self.corners):
            self._follow(detail, flow)
        self._detail = detail
        if len(self.corners) <= _REFILL * self._after_refill:
            self._refill()

    def _follow(self, detail: np.ndarray, flow: np.ndarray) -> None:
        size = np.array(size_of(detail), np.float32)
        x, y = (self.corners / size * _FLOW_SIZE).astype(int).T
        onward, differences = _lucas_kanade(self._detail, detail, self.corners, self.corners + flow[y, x] * size, 2)
        back, _ = _lucas_kanade(detail, self._detail, onward, self.corners.copy(), 0)
        is_inside = ((onward >= 2) & (onward <= size - 3)).all(1)
        x, y = self.corners.astype(int).T
        contrast = cv2.blur(cv2.absdiff(self._detail, np.full_like(detail, 128)), _PATCH)[y, x]
        kept = (
            (differences < _ALIKE * contrast + 0.5)
            & is_inside
            & (np.linalg.norm(back - self.corners, axis=1) < _ROUND_TRIP)
        )
        self.trails, self.corners = self.trails[kept], onward[kept]

    def _refill(self) -> None:
        half = cv2.pyrDown(self._detail)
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


def _lucas_kanade(
    source: np.ndarray, target: np.ndarray, corners: np.ndarray, guesses: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """[C, 2] where the corners are in the target, and [C] how much their patches differ there on average."""
    found, is_found, differences = cv2.calcOpticalFlowPyrLK(
        source, target, corners, guesses, None, None, _PATCH, levels, _STOP, cv2.OPTFLOW_USE_INITIAL_FLOW, 2e-5
    )
    return found, np.where(is_found, differences, np.inf)[:, 0]
