"""Values for every frame, from those of a few."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from longtake.formats.poses import quaternion_track


def values_at(times: np.ndarray, cuts: Sequence[int], frames: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[F, C] through the [K, C] values of some `frames`: smooth, never overshooting, and at rest beyond their ends.

    Nothing carries over a cut, unless all that follows it is unknown.
    """
    values = np.empty((len(times), known.shape[1]))
    for start, end in pairwise([0, *cuts, len(times)]):
        first, last = np.searchsorted(frames, [start, end])
        if last - first < 2:
            values[start:end] = known[max(last - 1, 0)]
        else:
            knots = times[frames[first:last]]
            values[start:end] = PchipInterpolator(knots, known[first:last])(times[start:end].clip(*knots[[0, -1]]))
    return values


def poses_at(times: np.ndarray, cuts: Sequence[int], frames: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[F, 4, 4] likewise."""
    samples = values_at(times, cuts, frames, np.column_stack([known[:, :3, 3], quaternion_track(known)]))
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    poses[:, :3, 3] = samples[:, :3]
    poses[:, :3, :3] = Rotation.from_quat(samples[:, 3:], scalar_first=True).as_matrix()
    return poses
