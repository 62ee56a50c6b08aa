"""Telling whether files are still as they were written."""

import json
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from longtake.job.errors import InputError
from longtake.job.reading import json_in, read_json_or_none, reading, require

_BUFFER = 2**20  # bytes
_READERS = 6


@dataclass(frozen=True)
class Checksums:
    """The CRC-32 of some files in a folder."""

    files: dict[str, int]
    own: int  # of that list, so that its own damage is not blamed on them

    @classmethod
    def of(cls, folder: Path, paths: Iterable[Path]) -> "Checksums":
        paths = sorted(filter(Path.is_file, paths))
        with ThreadPoolExecutor(_READERS) as pool:
            names = (path.relative_to(folder).as_posix() for path in paths)
            files = dict(zip(names, pool.map(_checksum, paths), strict=True))
        return cls(files, _own(files))

    @classmethod
    def read(cls, path: Path) -> "Checksums":
        """An empty list, if it is damaged or the job is older than these."""
        found = read_json_or_none(path, cls)
        return found if found and found.own == _own(found.files) else cls({}, 0)

    def __or__(self, other: "Checksums") -> "Checksums":
        return Checksums(files := self.files | other.files, _own(files))

    def vouch_for(self, path: Path, name: str) -> bool:
        """Whether `path` is the file of that `name`, or a true copy of it."""
        if name in self.files:
            return path.is_file() and _checksum(path) == self.files[name]
        return looks_whole(path)

    def first_damaged(self, folder: Path, present: Iterable[Path]) -> Path | None:
        """Among the listed files, or else those that are `present`."""
        names = self.files or sorted(path.relative_to(folder).as_posix() for path in present if path.is_file())
        return next((folder / name for name in names if not self.vouch_for(folder / name, name)), None)


def looks_whole(path: Path) -> bool:
    """By what its format can tell. An archive has checksums of its own; other files show at least a cut."""
    with suppress(InputError), reading(path):
        match path.suffix:
            case ".npz" | ".pt" | ".checkpoint" | ".cameras" | ".masks" | ".partition":
                require(not any(broken_entries(path)))
            case ".ply" | ".points":
                from longtake.formats import points, splats  # with NumPy, which would slow every start

                (points.Points.read if "points" in path.name else splats.check)(path)
            case ".json":
                json_in(path)
            case ".jpg":
                require(path.read_bytes().endswith(b"\xff\xd9"))
        return path.stat().st_size > 0
    return False


def broken_entries(path: Path) -> list[bool]:
    """For each entry of a zip archive, whether it fails its checksum."""

    def is_broken(name: str) -> bool:
        with suppress(InputError, OSError), reading(path), archive.open(name) as entry:
            while entry.read(_BUFFER):
                pass
            return False
        return True

    with ZipFile(path) as archive:
        return [is_broken(name) for name in archive.namelist()]


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while data := file.read(_BUFFER):
            value = zlib.crc32(data, value)
    return value


def _own(files: dict[str, int]) -> int:
    return zlib.crc32(json.dumps(files).encode())
