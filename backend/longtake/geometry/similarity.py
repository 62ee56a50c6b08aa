"""Changes of world: a scale, a turn and a shift."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Similarity:
    scale: float = 1.0
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    translation: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def fit(cls, poses: np.ndarray, targets: np.ndarray, scale: float) -> "Similarity":
        """The one of this scale that takes [N, 4, 4] camera poses to their targets, ignoring any that disagree."""
        rotation = nearest_rotations(consensus(targets[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2)))
        return cls(scale, rotation, consensus(targets[:, :3, 3] - scale * poses[:, :3, 3] @ rotation.T))

    def points(self, points: np.ndarray) -> np.ndarray:
        return self.scale * points @ self.rotation.T + self.translation

    def poses(self, world_from_camera: np.ndarray) -> np.ndarray:
        moved = world_from_camera.astype(np.float64)
        moved[..., :3, :3], moved[..., :3, 3] = self.rotation @ moved[..., :3, :3], self.points(moved[..., :3, 3])
        return moved


def consensus(votes: np.ndarray) -> np.ndarray:
    """The mean along the first axis, with Cauchy's weights about the median."""
    centre = np.median(votes, axis=0)
    for _ in range(5):
        misses = np.linalg.norm((votes - centre).reshape(len(votes), -1), axis=1)
        centre = np.average(votes, axis=0, weights=1 / (1 + (misses / (2 * np.median(misses) + 1e-12)) ** 2))
    return centre


def nearest_rotations(matrices: np.ndarray) -> np.ndarray:
    """[..., 3, 3]. A matrix that is not finite gives NaN, and spoils no other."""
    is_finite = np.isfinite(matrices).all((-2, -1), keepdims=True)
    left, _, right = np.linalg.svd(np.where(is_finite, matrices, np.eye(3)))
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return np.where(is_finite, left @ right, np.nan)
