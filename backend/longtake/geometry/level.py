"""Standing a solved scene upright, at a size that is comfortable to work with."""

from dataclasses import replace

import numpy as np

from longtake.geometry.extent import scene_depth
from longtake.geometry.result import Geometry
from longtake.geometry.similarity import Similarity

SCENE_DEPTH = 5.0  # one camera cannot measure size, so the typical point is put this far from it


def level(geometry: Geometry) -> Geometry:
    """Z up, the first camera above the origin and facing along Y, and the lowest nearby points at zero."""
    poses, positions = geometry.views.world_from_camera, geometry.points.positions
    depth = scene_depth(poses, positions)
    up = up_direction(poses)
    right = poses[0, :3, 0] - up * (poses[0, :3, 0] @ up)
    right /= np.linalg.norm(right)
    rotation, scale = np.array([right, np.cross(up, right), up]), SCENE_DEPTH / depth

    trusted = geometry.points.confidence >= np.median(geometry.points.confidence)
    origin = poses[0, :3, 3] + up * np.quantile((positions[trusted] - poses[0, :3, 3]) @ up, 0.05)
    new_from_old = Similarity(scale, rotation, -scale * rotation @ origin)
    return replace(
        geometry,
        views=replace(geometry.views, world_from_camera=new_from_old.poses(poses)),
        points=replace(geometry.points, positions=new_from_old.points(positions)),
        depth=replace(geometry.depth, depth=geometry.depth.depth * scale),
    )


def up_direction(world_from_camera: np.ndarray) -> np.ndarray:
    """People hold a camera's x axis level and walk on the level, however they tilt it.

    Up is the direction that is most nearly square to both. Where those leave it open, as when sidestepping
    along a wall, the top of the picture decides.
    """
    rights, tops = world_from_camera[:, :3, 0], -world_from_camera[:, :3, 1]
    steps = np.diff(world_from_camera[:, :3, 3], axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12
    cost = rights.T @ rights + 0.05 * steps.T @ steps - 0.005 * tops.T @ tops
    up = np.linalg.eigh(cost).eigenvectors[:, 0]
    return up if tops.sum(0) @ up > 0 else -up
