"""Poses for the frames between solved ones."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from longtake.formats.poses import quaternion_track


def poses_at(times: np.ndarray, known_times: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[len(times), 4, 4] on a smooth path that never overshoots, and that rests beyond its ends."""
    path = PchipInterpolator(known_times, np.column_stack([known[:, :3, 3], quaternion_track(known)]))
    samples = path(np.clip(times, known_times[0], known_times[-1]))
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    poses[:, :3, 3] = samples[:, :3]
    poses[:, :3, :3] = Rotation.from_quat(samples[:, 3:], scalar_first=True).as_matrix()
    return poses
