"""How far a mesh is from the walk's true surfaces."""

import numpy as np
from scipy.spatial import KDTree

from demo.walk import Walk
from longtake.formats.mesh import Mesh
from longtake.geometry.similarity import Similarity

_DROP = 0.3  # metres above the ground
_CANDIDATES = 48  # triangles around a place


def in_true_world(mesh: Mesh, solved: np.ndarray, true: np.ndarray) -> Mesh:
    """By the similarity between the [F, 4, 4] cameras."""
    spreads = [np.linalg.norm(poses[:, :3, 3].std(0)) for poses in (true, solved)]
    return Mesh(Similarity.fit(solved, true, float(spreads[0] / spreads[1])).points(mesh.vertices), mesh.triangles)


def landing_heights(mesh: Mesh, walk: Walk) -> np.ndarray:
    """[N] where things land that are dropped on ground that the walk sees: truly 0, and NaN if they fall through."""
    generator, places = np.random.default_rng(0), []
    for frame in range(0, walk.frames, 4):
        _, depth, rays = walk.look(frame, generator.random((500, 2)) * (walk.width, walk.height))
        seen = walk.world_from_camera[frame, :3, 3] + (rays * depth[:, None])[np.isfinite(depth)]
        places.append(seen[np.abs(seen[:, 2]) < 1e-3, :2])
    ground, low = np.concatenate(places), mesh[mesh.centres[:, 2] < _DROP]
    corners = low.vertices[low.triangles[KDTree(low.centres[:, :2]).query(ground, _CANDIDATES)[1]]]  # [N, K, 3, 3]
    x, y = np.moveaxis(corners[..., :2] - ground[:, None, None], -1, 0)
    areas = np.cross(x, y)  # opposite each corner; all are positive within a triangle that faces up
    heights = np.where((areas > 0).all(2), (areas * corners[..., 2]).sum(2) / areas.sum(2).clip(1e-12), np.nan)
    return np.fmax.reduce(heights, axis=1)
