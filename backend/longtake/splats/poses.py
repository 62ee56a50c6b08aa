"""A learnable correction to one frame's pose."""

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.formats.poses import sensitivities

_FIRST_STEP, _SHORTEST_STEP = 5e-4, 1e-5
_ETAS = (0.6, 1.4)  # how a step changes when the gradient's sign flips, and when it holds


class CorrectedPose:
    """delta = (omega, tau), zero at first, gives R' = Exp(omega) R and t' = Exp(omega) t + tau.

    A turn and a sidestep move the picture almost alike, which leaves a long, narrow valley for gradient
    descent. So it moves in coordinates that each shift the picture equally and independently: a step is then
    an angle in radians, whatever the world's scale. A frame is visited only some dozens of times, and may be
    many pixels out or none, so Rprop sets the steps: they grow while the gradient keeps its sign.

    Cameras and splats can also drift together at no cost to the picture. `stiffness` holds a trusted pose back.
    """

    def __init__(self, world_from_camera: np.ndarray, stiffness: float = 0.0) -> None:
        self._stiffness = stiffness
        self._solved = torch.from_numpy(np.linalg.inv(world_from_camera))
        self._coordinates = torch.zeros(6, dtype=torch.float64, requires_grad=True)
        self._delta_from_coordinates = torch.zeros(6, 6, dtype=torch.float64)
        self._optimiser = torch.optim.Rprop([self._coordinates], _FIRST_STEP, _ETAS)

    def calibrate(self, pinhole: Pinhole, inverse_depth: np.ndarray) -> None:
        """Choose the coordinates from a rough [H, W] picture of inverse depth. Call this before any step."""
        rows, columns = np.indices(inverse_depth.shape).reshape(2, -1) + 0.5
        x, y, d = (columns - pinhole.cx) / pinhole.fx, (rows - pinhole.cy) / pinhole.fy, inverse_depth.ravel()
        flow = sensitivities(np.column_stack([x / d, y / d, 1 / d]))[..., :6].reshape(-1, 6).T
        metric = flow @ flow.T / len(d)
        metric += 1e-3 * np.diag(metric.diagonal())  # bounds the steps that the picture can hardly see
        self._delta_from_coordinates = torch.from_numpy(np.linalg.inv(np.linalg.cholesky(metric)).T.copy())

    def delta(self) -> Tensor:
        return self._delta_from_coordinates @ self._coordinates

    def camera_from_world(self) -> Tensor:
        """[4, 4] float64, on the CPU."""
        omega, tau = self.delta().split(3)
        turn = torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3).double(), omega[None]))
        corrected = turn @ self._solved[:3] + torch.outer(tau, self._solved[3])
        return torch.cat([corrected, self._solved[3:]])

    def world_from_camera(self) -> np.ndarray:
        return np.linalg.inv(self.camera_from_world().detach().numpy())

    def step(self, longest: float) -> None:
        """Follow the gradient that a backward pass through `camera_from_world` left, by `longest` at most."""
        if self._coordinates.grad is not None and self._coordinates.grad.isfinite().all():
            self._coordinates.grad += self._stiffness * self._coordinates.detach()
            self._optimiser.param_groups[0]["step_sizes"] = (min(_SHORTEST_STEP, longest), longest)
            self._optimiser.step()
        self._coordinates.grad = None
