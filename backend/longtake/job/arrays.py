"""Dataclasses of arrays, as stages leave them for each other."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from math import prod
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np

from longtake.job.reading import reading, require

T = TypeVar("T")


def save(path: Path, arrays: Any) -> None:
    write(path, ((each.name, getattr(arrays, each.name)) for each in fields(arrays)))


def write(path: Path, named: Iterable[tuple[str, np.ndarray]]) -> None:
    """As `np.savez`, but it needs only one array in memory at a time."""
    with ZipFile(path, "w") as archive:
        for name, array in named:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def load(path: Path, kind: type[T]) -> T:
    with opened(path) as read:
        return kind(**{each.name: read(each.name) for each in fields(kind)})  # type: ignore[arg-type]


@contextmanager
def opened(path: Path) -> Iterator[Callable[[str], np.ndarray]]:
    """The way to read an array by its name. `np.load` would allocate whatever a header claims."""

    def read(name: str) -> np.ndarray:
        require(archive.getinfo(f"{name}.npy").header_offset >= 0)
        with archive.open(f"{name}.npy") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            require(prod(shape) * dtype.itemsize <= path.stat().st_size)
            file.seek(0)
            array = np.lib.format.read_array(file)
            require(not file.read(1))  # the checksum is tested at the end
            return array

    with reading(path), ZipFile(path) as archive:
        yield read
