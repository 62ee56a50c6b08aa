"""Dataclasses of arrays, as stages leave them for each other."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np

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
    with np.load(path) as archive:
        return kind(**archive)
