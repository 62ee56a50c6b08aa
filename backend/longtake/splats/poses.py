"""A learnable correction to each view's pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from longtake.formats.cameras import Pinhole
from longtake.formats.poses import sensitivities

_FIRST_STEP, _SHORTEST_STEP = 5e-4, 1e-5
_ETAS = np.array([0.6, 1.0, 1.4])  # how a step changes when the gradient's sign flips, is zero, and holds

Rows = np.ndarray | slice
_ALL = slice(None)


class CorrectedPoses:
    """delta = (omega, tau), zero at first, gives R' = Exp(omega) R and t' = Exp(omega) t + tau.

    A turn and a sidestep move the picture almost alike, which leaves a long, narrow valley for gradient
    descent. So a pose moves in coordinates that each shift the picture equally and independently: a step is then
    an angle in radians, whatever the world's scale. A frame is visited only some dozens of times, and may be
    many pixels out or none, so Rprop sets the steps: they grow while the gradient keeps its sign.

    Cameras and splats can also drift together at no cost to the picture. `stiffness` holds a trusted pose back.
    """

    def __init__(self, world_from_camera: np.ndarray, stiffness: float = 0.0) -> None:
        self._stiffness, self._solved = stiffness, np.linalg.inv(world_from_camera)
        self._coordinates, self._signs = np.zeros((2, len(self._solved), 6))
        self._steps = np.full_like(self._coordinates, _FIRST_STEP)
        self._delta_from_coordinates = np.zeros((len(self._solved), 6, 6))

    def calibrate(self, views: Rows, pinhole: Pinhole, inverse_depth: np.ndarray) -> None:
        """Choose the coordinates from rough [V, H, W] pictures of inverse depth. Do so before a view's first step."""
        rows, columns = np.indices(inverse_depth.shape[1:]).reshape(2, -1) + 0.5
        x, y = (columns - pinhole.cx) / pinhole.fx, (rows - pinhole.cy) / pinhole.fy
        seen = np.column_stack([x, y, np.ones_like(x)]) / inverse_depth.reshape(-1, len(x), 1)
        flow = sensitivities(seen)[..., :6].reshape(len(seen), -1, 6)
        metric = flow.swapaxes(1, 2) @ flow / len(x) * (1 + 1e-3 * np.eye(6))  # bounds the steps that it can hardly see
        self._delta_from_coordinates[views] = np.linalg.inv(np.linalg.cholesky(metric)).swapaxes(1, 2)

    def state(self) -> dict[str, np.ndarray]:
        """All the arrays that change."""
        return {name: getattr(self, f"_{name}") for name in ("coordinates", "signs", "steps", "delta_from_coordinates")}

    def deltas(self, views: Rows = _ALL) -> np.ndarray:
        return np.einsum("vij,vj->vi", self._delta_from_coordinates[views], self._coordinates[views])

    def camera_from_world(self, views: Rows = _ALL) -> np.ndarray:
        """[V, 4, 4]"""
        (omega, tau), poses = np.hsplit(self.deltas(views), 2), self._solved[views].copy()
        poses[:, :3] = Rotation.from_rotvec(omega).as_matrix() @ poses[:, :3]
        poses[:, :3, 3] += tau
        return poses

    def world_from_camera(self) -> np.ndarray:
        return np.linalg.inv(self.camera_from_world())

    def step(self, views: Rows, gradients: np.ndarray, longest: float) -> None:
        """Follow the [V, 3, 4] gradients of `camera_from_world`, by `longest` at most."""
        turned = self.camera_from_world(views)[:, :3]
        turned[..., 3] -= self.deltas(views)[:, 3:]
        of_deltas = np.column_stack([np.cross(turned, gradients, axis=1).sum(2), gradients[..., 3]])
        slopes = np.einsum("vij,vi->vj", self._delta_from_coordinates[views], of_deltas)
        signs = np.sign(np.nan_to_num(slopes + self._stiffness * self._coordinates[views]))
        agreement = (signs * self._signs[views]).astype(int)
        self._steps[views] = (self._steps[views] * _ETAS[agreement + 1]).clip(min(_SHORTEST_STEP, longest), longest)
        self._signs[views] = signs * (agreement >= 0)
        self._coordinates[views] -= self._signs[views] * self._steps[views]
