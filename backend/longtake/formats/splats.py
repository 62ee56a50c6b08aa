"""Gaussian splats in the PLY layout that 3DGS tools share."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from longtake.formats import ply
from longtake.formats.harmonics import MAX_DEGREE
from longtake.job.errors import InputError
from longtake.job.reading import reading, require

CHUNK = 2**14  # splats at a time: few enough for the processor's cache

_COEFFICIENTS = [(degree + 1) ** 2 for degree in range(MAX_DEGREE + 1)]
_LARGEST_LOG_SCALE = 80  # single precision ends soon after
_SHORTEST_QUATERNION = 1e-15


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(count)]


_ROTATION = _numbered("rot", 4)


@dataclass(frozen=True)
class Splats:
    means: np.ndarray  # [N, 3]
    log_scales: np.ndarray  # [N, 3] logarithms of the standard deviations
    quaternions: np.ndarray  # [N, 4] w, x, y, z
    opacity_logits: np.ndarray  # [N]
    harmonics: np.ndarray  # [N, K, 3] with K = (degree + 1) ** 2

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: np.ndarray | slice) -> "Splats":
        return Splats(*(column[rows] for column in vars(self).values()))

    @property
    def scales(self) -> np.ndarray:
        return np.exp(np.minimum(self.log_scales, _LARGEST_LOG_SCALE))

    @property
    def opacities(self) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(0.5 * self.opacity_logits)

    @classmethod
    def none(cls, coefficients: int = 16) -> "Splats":
        return cls(*(np.empty((0, *shape), np.float32) for shape in ((3,), (3,), (4,), (), (coefficients, 3))))

    def chunks(self) -> Iterator["Splats"]:
        """At least one, even of none."""
        return (self[start : start + CHUNK] for start in range(0, max(len(self), 1), CHUNK))

    def without_broken(self) -> "Splats":
        """Those that have a rotation, and whose values are all sound."""
        is_kept = _is_rotation(self.quaternions)
        for column in (each for each in vars(self).values() if not ply.is_sound(each)):
            is_kept &= (np.abs(column) < ply.LARGEST).reshape(len(self), -1).all(1)
        return self if is_kept.all() else self[is_kept]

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
            (_ROTATION, self.quaternions),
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
            chunk = read_chunk(path, start)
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
        if higher + 1 not in _COEFFICIENTS:
            raise InputError(f"'{vertices.path}' must have whole degrees of harmonics, and none beyond {MAX_DEGREE}.")
        order = _numbered("f_dc", 3)
        order += [f"f_rest_{channel * higher + k}" for k in range(higher) for channel in range(3)]
        return cls(
            vertices.columns(["x", "y", "z"]),
            vertices.columns(_numbered("scale", 3)),
            vertices.columns(_ROTATION),
            vertices.columns(["opacity"])[:, 0],
            vertices.columns(order).reshape(-1, higher + 1, 3),
        )


def count_in(path: Path) -> int:
    return ply.Vertices(path, most=0).count


def check(path: Path) -> None:
    """That it is a file of splats, of which none is broken."""

    def is_sound(first: int) -> bool:
        vertices = ply.Vertices(path, first, CHUNK)
        return ply.is_sound(vertices.columns(vertices.names)) and bool(_is_rotation(vertices.columns(_ROTATION)).all())

    next(read_chunks(path, 1))
    with ThreadPoolExecutor() as pool, reading(path):
        require(*pool.map(is_sound, range(0, count_in(path), CHUNK)))


def _is_rotation(quaternions: np.ndarray) -> np.ndarray:
    w, x, y, z = (np.abs(quaternions) > _SHORTEST_QUATERNION).T
    return w | x | y | z


def read_chunks(path: Path, size: int = CHUNK) -> Iterator[Splats]:
    """At least one, even from an empty file."""
    return (read_chunk(path, first, size) for first in range(0, max(count_in(path), 1), size))


def read_chunk(path: Path, first: int, size: int = CHUNK) -> Splats:
    return Splats._of(ply.Vertices(path, first, size))


def write_chunks(path: Path, most: int, chunks: Iterable[Splats]) -> int:
    """Returns how many there were."""
    return ply.write(path, most, map(Splats._groups, chunks))
