"""Cameras from points that are already placed."""

import numpy as np
from scipy.spatial.transform import Rotation

from longtake.formats.poses import sensitivities, transform

# How firmly the first guess holds, against one sighting: enough to settle what a flat or distant scene leaves open.
_PULLS = np.array([1e-6] * 3 + [1e-4] * 3 + [1e-3] * 3)


def resect(
    camera_from_world: np.ndarray, points: np.ndarray, slopes: np.ndarray, breathes: bool, angle: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Newton for N frames at once, from [N, P, 2] slopes: their poses, zooms and shifts, and typical misses."""
    count = 9 if breathes else 6
    poses, total = camera_from_world.copy(), np.zeros((len(slopes), 9))
    depth = np.quantile(transform(poses[0], points)[:, 2], 0.25)
    pulls = (_PULLS * np.repeat([1, depth**-2, 1], 3))[:count]
    for tolerance in (100 * angle, 10 * angle, angle, angle / 2):
        seen = points @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]
        errors = slopes - (1 + total[:, None, 6:7]) * seen[..., :2] / seen[..., 2:] - total[:, None, 7:]
        terms = sensitivities(seen)[..., :count].reshape(len(poses), -1, count)
        weights = 1 / (1 + (errors**2).sum(2).repeat(2, axis=1) / tolerance**2)
        weighted = terms.swapaxes(1, 2) * weights[:, None]
        goals = weighted @ errors.reshape(len(poses), -1, 1) - (pulls * total[:, :count])[..., None]
        steps = np.linalg.solve(weighted @ terms + np.diag(pulls), goals)[..., 0]
        total[:, :count] += steps
        poses[:, :3] = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ poses[:, :3]
        poses[:, :3, 3] += steps[:, 3:6]
    return poses, total[:, 6:], np.median(np.linalg.norm(errors, axis=2), axis=1)
