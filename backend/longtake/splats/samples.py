"""The views' depth samples as points in the world: what ties one frame's pixels to another's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from longtake.formats.cameras import Pinhole
from longtake.formats.poses import transform
from longtake.parallel import parallel_map
from longtake.splats.views import View

_MOST = 2_000  # of each view
_NEAREST = 8  # samples that move a point
_CHUNK = 10_000  # points


@dataclass(frozen=True)
class Samples:
    view: np.ndarray  # [S] ascending
    place: np.ndarray  # [S, 2] in shares of the picture
    in_camera: np.ndarray  # [S, 3]

    @classmethod
    def of(cls, views: Sequence[View], pinhole: Pinhole) -> "Samples":
        rows = [np.zeros((0, 4))]
        for index, view in enumerate(views):
            if view.depth:
                found = view.depth.samples.cpu().numpy()
                rows.append(np.insert(found[:: len(found) // _MOST + 1], 0, index, axis=1))
        view_of, place, depth = np.hsplit(np.concatenate(rows), [1, 3])
        slopes = (place * (pinhole.width, pinhole.height) - (pinhole.cx, pinhole.cy)) / (pinhole.fx, pinhole.fy)
        return cls(view_of[:, 0].astype(int), place, np.column_stack([slopes * depth, depth]))

    def in_world(self, world_from_camera: np.ndarray) -> np.ndarray:
        """[S, 3] under [V, 4, 4] poses."""
        return transform(world_from_camera[self.view], self.in_camera)

    def carry(self, positions: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Move [P, 3] points to where the rays that saw them meet, once the [V, 4, 4] cameras have moved."""
        if len(self.view) < _NEAREST:
            return positions
        old, new = self.in_world(before), self.in_world(after)
        rays = new - after[self.view, :3, 3]
        lengths = np.linalg.norm(rays, axis=1)
        # A sample says little about a move along its own ray.
        firmness = 1.001 * np.eye(3) - rays[:, :, None] * rays[:, None] / lengths[:, None, None] ** 2  # [S, 3, 3]
        pulls, tree = firmness @ (new - old)[..., None], KDTree(old, balanced_tree=False, compact_nodes=False)

        def moved(chunk: np.ndarray) -> np.ndarray:
            distances, nearest = tree.query(chunk, _NEAREST)
            weights = (1 / (distances**2 + (0.003 * lengths[nearest]) ** 2))[..., None, None]
            moves = np.linalg.solve((weights * firmness[nearest]).sum(1), (weights * pulls[nearest]).sum(1))
            return chunk + moves[..., 0]

        return np.concatenate(parallel_map(moved, np.array_split(positions, len(positions) // _CHUNK + 1)))
