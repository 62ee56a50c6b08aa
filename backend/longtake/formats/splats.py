"""Gaussian splats in the PLY layout that 3DGS tools share."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from longtake.formats import ply

CHUNK = 2**14  # splats at a time: few enough for the processor's cache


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

    @classmethod
    def none(cls, coefficients: int = 16) -> "Splats":
        return cls(*(np.empty((0, *shape), np.float32) for shape in ((3,), (3,), (4,), (), (coefficients, 3))))

    def chunks(self) -> Iterator["Splats"]:
        """At least one, even of none."""
        for start in range(0, max(len(self), 1), CHUNK):
            yield Splats(*(column[start : start + CHUNK] for column in vars(self).values()))

    def write(self, path: Path) -> None:
        write_chunks(path, len(self), self.chunks())

    def _groups(self) -> ply.Groups:
        higher = np.hstack(tuple(self.harmonics[:, 1:].transpose(2, 0, 1)))  # all red, then green, blue
        groups = [
            (["x", "y", "z"], self.means),
            (["nx", "ny", "nz"], np.zeros_like(self.means)),
            (_numbered("f_dc", 3), self.harmonics[:, 0]),
            (_numbered("f_rest", higher.shape[1]), higher),
            (["opacity"], self.opacity_logits[:, None]),
            (_numbered("scale", 3), self.log_scales),
            (_numbered("rot", 4), self.quaternions),
        ]
        return [(names, values.astype(np.float32, copy=False)) for names, values in groups if names]

    @classmethod
    def read(cls, path: Path) -> "Splats":
        """A chunk at a time, which is quicker than all at once and needs half the memory."""
        count, first = count_in(path), next(read_chunks(path, 1))
        by_coefficient = np.empty((first.harmonics.shape[1], count, 3), np.float32)  # as Blender takes them
        whole = cls(*(np.empty((count, *each.shape[1:]), each.dtype) for each in vars(first).values()))
        whole = replace(whole, harmonics=by_coefficient.swapaxes(0, 1))

        def fill(target: Splats, start: int) -> None:
            chunk = cls._of(ply.Vertices(path, start, CHUNK))
            target.means[:], target.log_scales[:] = chunk.means, chunk.log_scales
            target.quaternions[:], target.opacity_logits[:] = chunk.quaternions, chunk.opacity_logits
            for channel in range(3):  # NumPy is slow to copy runs of three
                target.harmonics[..., channel] = chunk.harmonics[..., channel]

        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, whole.chunks(), range(0, count, CHUNK)))
        return whole

    @classmethod
    def _of(cls, vertices: ply.Vertices) -> "Splats":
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


def count_in(path: Path) -> int:
    return ply.Vertices(path, most=0).count


def read_chunks(path: Path, size: int = CHUNK) -> Iterator[Splats]:
    """At least one, even from an empty file."""
    return (Splats._of(ply.Vertices(path, first, size)) for first in range(0, max(count_in(path), 1), size))


def write_chunks(path: Path, count: int, chunks: Iterable[Splats]) -> None:
    ply.write(path, count, map(Splats._groups, chunks))
