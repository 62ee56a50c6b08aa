"""The folder that holds the backend. It is outside Blender's own, so that it outlives upgrades."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from longtake.job.errors import LongtakeError
from longtake.job.folder import write_json
from longtake.job.reading import read_json_or_none

from . import bundle


@dataclass(frozen=True)
class Receipt:
    """Removed before anything is changed and written after the self-test, so that no half-made backend has one."""

    fingerprint: str
    python: str
    device: str  # what the self-test ran on
    warning: str  # why that was not the GPU, if there is one


class Home:
    def __init__(self, parent: Path) -> None:
        self.parent = parent
        self.root = parent / "longtake-backend"  # never the chosen folder itself, since a repair deletes things
        self.environment = self.root / "env"
        self.interpreters = self.root / "python"
        self.downloads = self.root / "downloads"
        self.log = self.root / "set-up.log"
        self._receipt = self.root / "ready.json"
        on_windows = sys.platform == "win32"
        self.python = self.environment / ("Scripts/python.exe" if on_windows else "bin/python")
        self.uv = self.root / ("uv.exe" if on_windows else "uv")

    @property
    def site_packages(self) -> Path:
        library = "Lib" if sys.platform == "win32" else f"lib/python{bundle.python_version()}"
        return self.environment / library / "site-packages"

    def receipt(self) -> Receipt | None:
        with suppress(OSError):
            return read_json_or_none(self._receipt, Receipt) if self.python.exists() else None
        return None

    def is_current(self) -> bool:
        return (receipt := self.receipt()) is not None and receipt.fingerprint == bundle.fingerprint()

    def approve(self, device: str, warning: str) -> None:
        receipt = Receipt(bundle.fingerprint(), bundle.python_version(), device, warning)
        write_json(self._receipt, asdict(receipt))

    def revoke(self) -> None:
        self._receipt.unlink(missing_ok=True)

    def clear(self) -> None:
        """The downloads go too: installed files are links to them, and so share any damage."""
        self.revoke()
        for folder in filter(Path.exists, (self.environment, self.interpreters, self.downloads)):
            shutil.rmtree(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """SQLite has the standard library's only lock that is the same everywhere and ends with its process."""
        self.root.mkdir(parents=True, exist_ok=True)
        (lock := self.root / "lock").touch()
        with closing(sqlite3.connect(lock, timeout=0)) as connection:
            try:
                connection.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise LongtakeError(f"'{lock}' cannot be locked ({error}); choose another folder.") from None
                raise LongtakeError(f"Another Blender is setting up Longtake in '{self.root}'.") from None
            yield


def cache_folder() -> Path:
    """Where this system keeps a user's caches."""
    variable, otherwise = {
        "linux": ("XDG_CACHE_HOME", "~/.cache"),
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }[sys.platform]
    return Path(os.environ.get(variable) or otherwise).expanduser()
