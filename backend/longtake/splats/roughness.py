"""Whether poses that nothing has adjusted are good to a pixel or so. Stereo and a short, bold run need them to be."""

from collections.abc import Sequence

import cv2
import numpy as np

from longtake.formats.cameras import Pinhole
from longtake.formats.poses import transform
from longtake.splats.views import View

ROUGH = 0.1  # degrees; adjusted poses measure about 0.03

_SIDE = 320  # pixels on the long side
_PAIRS, _POINTS = 12, 200  # at most, and for each pair


def misalignment(views: Sequence[View], points: np.ndarray, pinhole: Pinhole) -> float:
    """The typical angle in degrees by which a patch, followed into the nearest view, misses its epipolar line."""
    small = pinhole.scaled(min(_SIDE / max(pinhole.width, pinhole.height), 1))
    poses, misses = np.array([view.world_from_camera for view in views]), []
    for first in range(0, len(views), len(views) // _PAIRS + 1):
        apart = np.linalg.norm(poses[:, :3, 3] - poses[first, :3, 3], axis=1)
        apart[(apart == 0) | (poses[:, :3, 2] @ poses[first, :3, 2] < 0.9)] = np.inf
        if np.isfinite(apart.min()):
            misses += _misses(views[first], views[apart.argmin()], points, small)
    return float(np.degrees(np.median(misses))) if misses else 0.0


def _misses(first: View, second: View, points: np.ndarray, p: Pinhole) -> list[float]:
    seen = [transform(np.linalg.inv(view.world_from_camera), points) for view in (first, second)]
    places = [p.project(each).astype(np.float32) - 0.5 for each in seen]
    inside = [(a[:, 2] > 0) & ((b > 0) & (b < (p.width, p.height))).all(1) for a, b in zip(seen, places, strict=True)]
    rows = np.flatnonzero(inside[0] & inside[1])
    if not len(rows := rows[:: len(rows) // _POINTS + 1]):
        return []
    before, after = (view.pixels(p)[1].cpu().numpy().copy() for view in (first, second))
    found, is_found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        places[0][rows],
        places[1][rows],
        winSize=(11, 11),
        maxLevel=2,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    rays = np.column_stack([(found + 0.5 - (p.cx, p.cy)) / (p.fx, p.fy), np.ones(len(rows))])
    normals = np.cross(np.linalg.solve(second.world_from_camera, first.world_from_camera[:, 3])[:3], seen[1][rows])
    angles = np.abs((rays * normals).sum(1)) / np.linalg.norm(rays, axis=1) / np.linalg.norm(normals, axis=1)
    return angles[is_found[:, 0] > 0].tolist()
