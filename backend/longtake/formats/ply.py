"""Binary PLY files that hold one table of vertices, with properties found by name."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from longtake.job.errors import InputError
from longtake.job.reading import reading, require

_CLASSIC = {"float": "<f4", "double": "<f8", "uchar": "u1", "char": "i1"}
_CLASSIC |= {"short": "<i2", "ushort": "<u2", "int": "<i4", "uint": "<u4"}
_TYPE_NAMES = {np.dtype(code): name for name, code in _CLASSIC.items()}
_TYPES = {each: dtype for dtype, name in _TYPE_NAMES.items() for each in (name, dtype.name)}  # float32, and so on
_START = ["ply", "format binary_little_endian 1.0"]
_END = b"end_header\n"
_CURE = "save it again, or run its job again"

LARGEST = 1e15

Groups = Sequence[tuple[Sequence[str], np.ndarray]]  # property names, with their [N, len(names)] values


def write(path: Path, most: int, chunks: Iterable[Groups]) -> int:
    """Write at `most` so many vertices, which come in at least one chunk. Returns how many there were."""
    count = 0
    with path.open("wb") as file:
        for groups in chunks:
            if not file.tell():
                file.write(_header(str(most), groups))
            file.write(rows := np.hstack([np.ascontiguousarray(values).view(np.uint8) for _, values in groups]).data)
            count += len(rows)
        if count != most:
            file.seek(0)
            file.write(_header(str(count).zfill(len(str(most))), groups))
    return count


def _header(count: str, groups: Groups) -> bytes:
    properties = (f"property {_TYPE_NAMES[values.dtype]} {name}" for names, values in groups for name in names)
    return "".join(line + "\n" for line in (*_START, f"element vertex {count}", *properties)).encode() + _END


class Vertices:
    def __init__(self, path: Path, first: int = 0, most: int = 2**62) -> None:
        """Reads at `most` so many, of the file's `count`."""
        self.path = path
        with reading(path, _CURE, "is cut short, or is not a binary PLY file of points"), path.open("rb") as file:
            header = file.read(1 << 16).split(_END)[0]
            lines = header.decode(errors="replace").split("\n")
            words = [line.split() for line in lines]
            (self.count,) = (int(each[2]) for each in words if each[:2] == ["element", "vertex"])
            row = np.dtype([(each[2], _TYPES[each[1]]) for each in words if each[:1] == ["property"]])
            start = len(header) + len(_END)
            require(lines[:2] == _START, row.itemsize, path.stat().st_size == start + self.count * row.itemsize)
            file.seek(start + first * row.itemsize)
            self.rows = np.fromfile(file, row, min(self.count - first, most))
        self.names: tuple[str, ...] = row.names or ()

    def columns(self, names: Sequence[str], dtype: type = np.float32) -> np.ndarray:
        """[N, len(names)]"""
        if missing := [name for name in names if name not in self.names]:
            raise InputError(f"'{self.path}' lacks the property '{missing[0]}'; {_CURE}.")
        if not len(self.rows):
            return np.empty((0, len(names)), dtype)
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(structured_to_unstructured(self.rows[list(names)]), dtype)


def is_sound(values: np.ndarray) -> bool:
    """Whether they are all numbers that can be squared. Garbage seldom is."""
    return bool(values.min(initial=0) > -LARGEST and values.max(initial=0) < LARGEST)
