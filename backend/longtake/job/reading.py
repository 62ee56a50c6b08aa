"""Reading files that may be damaged, so that whatever is wrong with one ends in a sentence."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints
from zipfile import BadZipFile

from longtake.job.errors import InputError

# What parsers raise. RuntimeError covers JSON that is nested too deeply, and archives of another kind.
MALFORMED = (ArithmeticError, BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError)
RUN_AGAIN = "run the job again to restore it"

_LARGEST_JSON = 2**30  # bytes: the cameras of some million and a half frames
_hints = cache(get_type_hints)


@contextmanager
def reading(path: Path, cure: str = RUN_AGAIN, fault: str = "is damaged") -> Iterator[None]:
    """Around all that is done to parse and check `path`."""
    try:
        path.stat()
        if not path.is_file():  # a pipe would wait for ever
            raise ValueError
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"'{path}' is missing; {cure}.") from None
    except MALFORMED:
        raise InputError(f"'{path}' {fault}; {cure}.") from None


def json_in(path: Path, **options: Any) -> Any:
    require(path.stat().st_size <= _LARGEST_JSON)
    return json.loads(path.read_bytes(), **options)


def read_json(path: Path, kind: Any, cure: str = RUN_AGAIN) -> Any:
    with reading(path, cure):
        return typed(kind, json_in(path))


def read_json_or_none(path: Path, kind: Any) -> Any:
    """For a file that can be made again."""
    try:
        return read_json(path, kind)
    except InputError:
        return None


def typed(kind: Any, value: Any) -> Any:
    """Parsed JSON as the `kind` that an annotation names, with its dataclasses made. Numbers must be finite."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind is Any:
        return value
    if type(None) in parts:
        return None if value is None else typed(parts[0], value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: typed(_hints(kind)[name], each) for name, each in typed(dict, value).items()})
    require(type(value) is origin or (kind, type(value)) == (float, int))
    require(kind not in (int, float) or abs(value) < 2**63)
    if origin is list and parts:
        return [typed(parts[0], each) for each in value]
    if origin is dict and parts:
        return {name: typed(parts[1], each) for name, each in value.items()}
    return value


def require(*conditions: object) -> None:
    """Of a file that is being read."""
    if not all(conditions):
        raise ValueError("malformed content")
