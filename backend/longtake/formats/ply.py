"""Binary PLY files that hold one table of vertices, with properties found by name."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from longtake.job.errors import InputError

_TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1", "int": "<i4", "uint": "<u4"}
_TYPE_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}
_START = ["ply", "format binary_little_endian 1.0"]
_END = b"end_header\n"

Groups = Sequence[tuple[Sequence[str], np.ndarray]]  # property names, with their [N, len(names)] values


def write(path: Path, count: int, chunks: Iterable[Groups]) -> None:
    """Write `count` vertices, which come in at least one chunk."""
    with path.open("wb") as file:
        for groups in chunks:
            if not file.tell():
                header = [*_START, f"element vertex {count}"]
                header += [f"property {_TYPE_NAMES[values.dtype]} {name}" for names, values in groups for name in names]
                file.write("".join(line + "\n" for line in header).encode() + _END)
            file.write(np.hstack([np.ascontiguousarray(values).view(np.uint8) for _, values in groups]).data)


class Vertices:
    def __init__(self, path: Path, first: int = 0, most: int = 2**62) -> None:
        """Reads at `most` so many, of the file's `count`."""
        self.path = path
        try:
            with path.open("rb") as file:
                header = file.read(1 << 16).split(_END)[0]
                lines = header.decode().splitlines()
                words = [line.split() for line in lines]
                (self.count,) = (int(each[2]) for each in words if each[:2] == ["element", "vertex"])
                row = np.dtype([(each[2], _TYPES[each[1]]) for each in words if each[:1] == ["property"]])
                start = len(header) + len(_END)
                if lines[:2] != _START or path.stat().st_size != start + self.count * row.itemsize:
                    raise ValueError
                file.seek(start + first * row.itemsize)
                self.rows = np.fromfile(file, row, min(self.count - first, most))
        except FileNotFoundError:
            raise InputError(f"'{path}' is missing; run the job again to restore it.") from None
        except (ValueError, KeyError, IndexError):
            raise InputError(f"'{path}' is cut short, or is not a binary PLY file of points.") from None
        self.names: tuple[str, ...] = row.names or ()

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """[N, len(names)]"""
        if missing := [name for name in names if name not in self.names]:
            raise InputError(f"'{self.path}' lacks the property '{missing[0]}'.")
        return np.ascontiguousarray(structured_to_unstructured(self.rows[list(names)]))
