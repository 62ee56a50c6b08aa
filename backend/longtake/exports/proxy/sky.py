"""Splats paint the sky at whatever depth suits them. As a surface it would be a lid that keeps out the sun."""

import numpy as np
from scipy.spatial import KDTree

from longtake.formats.mesh import Mesh

_SUPPORT = 0.12  # how near a point must be, as a share of the distance from the path


def without_sky(mesh: Mesh, world_from_camera: np.ndarray, points: np.ndarray) -> Mesh:
    """Drops what is above the cameras and far from all the solved [P, 3] `points`. The cameras say where up is."""
    if not len(points):
        return mesh
    centres, positions, down = mesh.centres, world_from_camera[:, :3, 3], world_from_camera[:, :3, 1].mean(0)
    reach, nearest = KDTree(positions).query(centres, workers=-1)
    is_sky = (centres - positions[nearest]) @ down < 0
    is_sky[is_sky] = KDTree(points).query(centres[is_sky], workers=-1)[0] > _SUPPORT * reach[is_sky]
    return mesh[~is_sky]
