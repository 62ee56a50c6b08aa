"""Where exports go. Each appears whole or not at all, and replaces nothing but an earlier export."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from longtake.job.errors import InputError
from longtake.job.folder import check_outside_jobs, replacing, shot_file, write_json
from longtake.job.reading import read_json_or_none

_CONTENTS = ".longtake-export.json"


def check_file(path: Path, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"'{path}' must end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"'{path}' is a folder; this export is a file.")
    check_outside_jobs(path)


@contextmanager
def shot_files(path: Path, shots: Iterable[int]) -> Iterator[dict[int, Path]]:
    """A file to write for each shot. None gets its name until all are written.

    Only `path` was asked for, so the others replace files only where it does too, as after an earlier export.
    """
    paths = {shot: path.with_name(shot_file(path.stem, shot, path.suffix[1:])) for shot in shots}
    for shot, each in paths.items():
        if each.is_dir() or (each.exists() and 0 in paths and not path.exists()):
            raise InputError(f"'{each}' is in the way of shot {shot + 1}; choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        yield {shot: stack.enter_context(replacing(each)) for shot, each in paths.items()}


@contextmanager
def whole_folder(path: Path, footage: Path) -> Iterator[Path]:
    """An empty folder to fill from `footage`, which then takes the place of `path`."""
    _check_folder(path, footage)
    folder = path.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    new, old = (folder.with_name(f".{folder.name}.{state}") for state in ("partial", "replaced"))
    with _sole_writer(folder):
        _clear_up(folder, new, old)  # after an export that was killed
        try:
            new.mkdir()
            yield new
            write_json(new / _CONTENTS, sorted(_entries(new)))
            _check_folder(path, footage)  # it may have gained files meanwhile
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            _clear_up(folder, new, old)


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another export is writing '{folder}'; wait for it to finish.") from None
    except OSError as error:
        error.filename = str(folder.parent)
        raise
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _clear_up(folder: Path, new: Path, old: Path) -> None:
    """However far the exchange got, `folder` ends up whole, with the hidden files that it had."""
    if old.exists() and not folder.exists():
        old.rename(folder)
    for hidden in (each for each in old.glob(".*") if each.name != _CONTENTS):
        hidden.replace(folder / hidden.name)
    for each in (new, old):
        shutil.rmtree(each, ignore_errors=True)


def _check_folder(path: Path, footage: Path) -> None:
    check_outside_jobs(path)
    if path.is_file():
        raise InputError(f"'{path}' is a file; this export needs a folder.")
    if path.is_dir() and not os.access(path, os.W_OK):  # it could still be swapped for another
        raise InputError(f"'{path}' is read-only; change the permissions, or choose another place.")
    if footage.resolve().is_relative_to(path.resolve()):
        raise InputError(f"'{path}' holds the footage; choose an empty or new folder for the export.")
    if os.path.ismount(path) or path.resolve() == Path.cwd():
        raise InputError(f"'{path}' cannot be replaced while it is in use; name a new folder inside it.")
    exported = set(read_json_or_none(path / _CONTENTS, list[str]) or ())
    if other := next((name for name in _entries(path) if name not in exported), None):
        raise InputError(f"'{path}' holds other files, such as '{other}'; choose an empty or new folder.")


def _entries(folder: Path) -> Iterator[str]:
    """But for hidden ones at the top, which file browsers leave there."""
    names = (each.relative_to(folder).as_posix() for each in folder.rglob("*"))
    return (name for name in names if not name.startswith("."))
