"""Standing a solved scene upright on its ground, at a plausible size."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from longtake.formats.cameras import Lens
from longtake.formats.points import Points
from longtake.geometry.extent import scene_depth
from longtake.geometry.lenses import camera_of, unit_rays
from longtake.geometry.similarity import Similarity
from longtake.video.images import fitted, resized, size_of

EYE_HEIGHT = 1.5  # metres. One camera cannot measure size, so it is taken to be held this high
SCENE_DEPTH = 5.0  # or, where no ground is seen, to be this far from the typical point

_LINE_SIDE, _SHORTEST_LINE = 640, 25  # pixels
_PLUMB = np.radians(1.0)  # how nearly upright an edge that counts is
_GROUND_BAND = 0.06  # of the camera's height
_GROUND_SHARE, _BELOW_GROUND = 0.04, 0.1  # of all points, at least; and of the ground's, at most


@dataclass(frozen=True)
class Levelling:
    new_from_old: Similarity
    has_ground: bool

    @property
    def scale_rule(self) -> str:
        if self.has_ground:
            return f"Units are metres if the camera was held {EYE_HEIGHT} m above the ground."
        return f"No ground was seen, so units are metres if the typical point was {SCENE_DEPTH:.0f} m from the camera."


def level(poses: np.ndarray, points: Points, edge_planes: np.ndarray) -> Levelling:
    """Z up, the first camera above the origin and facing along Y, and the ground at zero."""
    positions = points.positions[points.confidence >= np.median(points.confidence)]
    positions = positions[:: len(positions) // 50_000 + 1].astype(float)
    offsets = positions - poses[KDTree(poses[:, :3, 3]).query(positions)[1], :3, 3]  # from the nearest camera
    up = up_direction(poses)
    plumb = _plumb(edge_planes, up)
    up = _floor_normal(positions, offsets, up) if plumb is None else plumb
    ground = _ground(-offsets @ up)
    if ground.any():
        scale, floor = EYE_HEIGHT / np.median(-offsets[ground] @ up), np.median(positions[ground] @ up)
    else:
        scale, floor = SCENE_DEPTH / scene_depth(poses, positions), np.quantile(positions @ up, 0.05)
    right = poses[0, :3, 0] - up * (poses[0, :3, 0] @ up)
    right /= np.linalg.norm(right)
    rotation, origin = np.array([right, np.cross(up, right), up]), poses[0, :3, 3] + up * (floor - poses[0, :3, 3] @ up)
    return Levelling(Similarity(float(scale), rotation, -scale * rotation @ origin), bool(ground.any()))


def up_direction(world_from_camera: np.ndarray) -> np.ndarray:
    """People hold a camera's x axis level and walk on the level, however they tilt it.

    Up is the direction that is most nearly square to both. Where those leave it open, as when sidestepping
    along a wall, the top of the picture decides.
    """
    rights, tops = world_from_camera[:, :3, 0], -world_from_camera[:, :3, 1]
    steps = np.diff(world_from_camera[:, :3, 3], axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12
    return _least(rights.T @ rights + 0.05 * steps.T @ steps - 0.005 * tops.T @ tops, tops.sum(0))


def planes_of_edges(image: np.ndarray, lens: Lens, world_from_camera: np.ndarray) -> np.ndarray:
    """[L, 3] the normal of the plane through the camera and each straight edge, as long as the edge looks."""
    grey = cv2.cvtColor(resized(image, fitted(size_of(image), _LINE_SIDE)), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2)) + 0.5
    ends = ends[np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > _SHORTEST_LINE] * lens.width / grey.shape[1]
    rays = unit_rays(camera_of(lens), ends.reshape(-1, 2)).reshape(-1, 2, 3)
    return np.nan_to_num(np.cross(rays[:, 0], rays[:, 1]) @ world_from_camera[:3, :3].T)


def _plumb(normals: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    """The direction near `guess` that many edges share, as those of walls, doors and poles do."""
    lengths, up = np.linalg.norm(normals, axis=1) + 1e-12, guess
    for tolerance in _PLUMB * np.geomspace(4, 0.4, 14):
        weights = 1 / lengths / (1 + (normals @ up / lengths / tolerance) ** 2) ** 2
        cost = (normals.T * weights) @ normals
        up = _least(cost - 1e-4 * np.trace(cost) * np.outer(guess, guess), guess)
    leaning = np.abs(normals @ up) / lengths
    upright, nearly = (leaning < _PLUMB).sum(), (leaning < 8 * _PLUMB).sum()
    return up if upright >= max(20, nearly / 2) and up @ guess > np.cos(np.radians(15)) else None


def _floor_normal(positions: np.ndarray, offsets: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """That of the ground, if much of the scene is ground and it is nearly square to `guess`."""
    up = guess
    for _ in range(5):
        ground = _ground(-offsets @ up)
        if ground.sum() < 20:
            return guess
        up = _least(np.cov(positions[ground].T), guess)
    return up if ground.mean() > 0.25 and up @ guess > np.cos(np.radians(10)) else guess


def _ground(drops: np.ndarray) -> np.ndarray:
    """[P] the points of the lowest crowded layer, from how far each is below the camera; there may be none."""
    logs = np.log(drops.clip(1e-12))
    below = np.sort(logs[drops > 0])
    starts, ends, beneath = (np.searchsorted(below, below + _GROUND_BAND * each) for each in (-1, 1, 4))
    crowds = (ends - starts) * (len(below) - beneath <= np.maximum(_BELOW_GROUND * (ends - starts), 0.02 * len(drops)))
    if crowds.max(initial=0) < _GROUND_SHARE * len(drops):
        return np.zeros(len(drops), bool)
    return np.abs(logs - below[crowds.argmax()]) < _GROUND_BAND


def _least(cost: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The unit vector that costs least, on the given side."""
    direction = np.linalg.eigh(cost).eigenvectors[:, 0]
    return direction if direction @ side > 0 else -direction
