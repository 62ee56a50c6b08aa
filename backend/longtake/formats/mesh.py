"""A triangle mesh, and its PLY file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from longtake.formats.ply import is_sound
from longtake.job.reading import reading, require

_HEADER = """ply
format binary_little_endian 1.0
element vertex {}
property float x
property float y
property float z
element face {}
property list uchar int vertex_indices
end_header
"""
_FACE = np.dtype([("count", "u1"), ("vertices", "<i4", 3)])


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # [V, 3]
    triangles: np.ndarray  # [T, 3] anticlockwise from outside

    def __len__(self) -> int:
        return len(self.triangles)

    def __getitem__(self, rows: np.ndarray) -> "Mesh":
        """Those triangles, with only their own vertices."""
        used, corners = np.unique(self.triangles[rows], return_inverse=True)
        return Mesh(self.vertices[used], corners.reshape(-1, 3))

    @property
    def centres(self) -> np.ndarray:
        return self.vertices[self.triangles].mean(1)

    @classmethod
    def joined(cls, parts: Sequence["Mesh"]) -> "Mesh":
        vertices, triangles, start = [np.zeros((0, 3))], [np.zeros((0, 3), int)], 0
        for part in parts:
            vertices.append(part.vertices)
            triangles.append(part.triangles + start)
            start += len(part.vertices)
        return cls(np.concatenate(vertices), np.concatenate(triangles))

    def write(self, path: Path) -> None:
        faces = np.empty(len(self), _FACE)
        faces["count"], faces["vertices"] = 3, self.triangles
        header = _HEADER.format(len(self.vertices), len(self)).encode()
        path.write_bytes(header + self.vertices.astype("<f4").tobytes() + faces.tobytes())

    @classmethod
    def read(cls, path: Path) -> "Mesh":
        """Only what `write` wrote."""
        with reading(path, "export it again"):
            header, end, body = path.read_bytes().partition(b"end_header\n")
            vertices = np.frombuffer(body, "<f4", 3 * int(header.split(b"element vertex")[1].split()[0])).reshape(-1, 3)
            triangles = np.frombuffer(body, _FACE, offset=vertices.nbytes)["vertices"]
            require(header + end == _HEADER.format(len(vertices), len(triangles)).encode(), is_sound(vertices))
            require(((triangles >= 0) & (triangles < len(vertices))).all())
            return cls(vertices, triangles)
