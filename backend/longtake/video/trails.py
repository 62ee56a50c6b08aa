"""Corners followed from frame to frame: all that is kept of the frames between keyframes."""

from dataclasses import dataclass

import numpy as np

TRAILS = "trails.npz"


@dataclass(frozen=True)
class Trails:
    """One row a sighting. A trail is never taken up again once it is lost."""

    frame: np.ndarray  # [T] source frame index, ascending
    trail: np.ndarray  # [T] ascending within a frame
    pixel: np.ndarray  # [T, 2] in the source's pixels
    pan: np.ndarray  # [F, 2] how far the whole picture slid into each frame, even if blurred; NaN if unknown

    def rows(self, frame: int) -> slice:
        start, end = np.searchsorted(self.frame, np.array([frame, frame + 1], self.frame.dtype))
        return slice(start, end)

    def shared(self, first: int, second: int) -> np.ndarray:
        """[M, 2] the rows of the trails that run from one frame to another."""
        here, there = self.rows(first), self.rows(second)
        _, *rows = np.intersect1d(self.trail[here], self.trail[there], assume_unique=True, return_indices=True)
        return np.column_stack(rows) + np.array([here.start, there.start])

    def rows_of(self, trails: np.ndarray, frame: int) -> np.ndarray:
        """The rows of those of `trails` that a frame has."""
        rows = self.rows(frame)
        return rows.start + np.flatnonzero(np.isin(self.trail[rows], trails, assume_unique=True, kind="table"))
