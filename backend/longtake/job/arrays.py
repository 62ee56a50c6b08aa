"""Dataclasses of arrays, as stages leave them for each other."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def save(path: Path, arrays: Any) -> None:
    with path.open("wb") as file:  # given a path, NumPy would change its suffix
        np.savez(file, **{each.name: getattr(arrays, each.name) for each in fields(arrays)})


def load(path: Path, kind: type[T]) -> T:
    with np.load(path) as archive:
        return kind(**archive)
