"""Gaussian splats in the PLY layout that 3DGS tools share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from longtake.formats import ply


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(count)]


@dataclass(frozen=True)
class Splats:
    means: np.ndarray  # [N, 3]
    log_scales: np.ndarray  # [N, 3] logarithms of the standard deviations
    quaternions: np.ndarray  # [N, 4] w, x, y, z
    opacity_logits: np.ndarray  # [N]
    harmonics: np.ndarray  # [N, K, 3] with K = (degree + 1) ** 2

    def __len__(self) -> int:
        return len(self.means)

    @property
    def scales(self) -> np.ndarray:
        return np.exp(self.log_scales)

    @property
    def opacities(self) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(0.5 * self.opacity_logits)

    def write(self, path: Path) -> None:
        higher = self.harmonics[:, 1:].transpose(0, 2, 1).reshape(len(self), -1)  # all red, then green, blue
        groups = [
            (["x", "y", "z"], self.means),
            (["nx", "ny", "nz"], np.zeros_like(self.means)),
            (_numbered("f_dc", 3), self.harmonics[:, 0]),
            (_numbered("f_rest", higher.shape[1]), higher),
            (["opacity"], self.opacity_logits[:, None]),
            (_numbered("scale", 3), self.log_scales),
            (_numbered("rot", 4), self.quaternions),
        ]
        ply.write(path, *((names, values.astype(np.float32, copy=False)) for names, values in groups if names))

    @classmethod
    def read(cls, path: Path) -> "Splats":
        vertices = ply.Vertices(path)
        higher = sum(name.startswith("f_rest_") for name in vertices.names) // 3
        order = _numbered("f_dc", 3)
        order += [f"f_rest_{channel * higher + k}" for k in range(higher) for channel in range(3)]
        return cls(
            vertices.columns(["x", "y", "z"]),
            vertices.columns(_numbered("scale", 3)),
            vertices.columns(_numbered("rot", 4)),
            vertices.columns(["opacity"])[:, 0],
            vertices.columns(order).reshape(-1, higher + 1, 3),
        )
