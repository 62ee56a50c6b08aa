"""Lengths that stand in for a unit, since a solved world has none."""

import numpy as np
from scipy.spatial import KDTree


def camera_distances(world_from_camera: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """[P] how far each point is from the nearest camera."""
    return KDTree(world_from_camera[:, :3, 3]).query(positions, workers=-1)[0]


def scene_depth(world_from_camera: np.ndarray, positions: np.ndarray) -> float:
    """How far the typical point is from the camera's path. Unlike an extent, it does not grow with the walk."""
    return float(np.median(camera_distances(world_from_camera, positions)))


def neighbour_distances(positions: np.ndarray, count: int) -> np.ndarray:
    """[P, count] distances to each point's nearest others, ascending; infinite where there are no more."""
    return KDTree(positions, 24, balanced_tree=False, compact_nodes=False).query(
        positions, range(2, count + 2), workers=-1
    )[0]
