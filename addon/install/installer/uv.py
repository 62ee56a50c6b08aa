"""Running the bundled uv, and reading what it says."""

import os
import re
import shutil
import subprocess
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from longtake.job.errors import LongtakeError

from . import bundle
from .home import Home
from .machine import NO_WINDOW

OnDownload = Callable[[float, float], None]  # the fraction that has arrived, of so many bytes

_UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_UNPACKED = 2.2  # bytes on disk for each that is downloaded, on the high side


class Uv:
    def __init__(self, home: Home, online: bool) -> None:
        self._home = home
        defaults = {"UV_CACHE_DIR": str(home.downloads), "UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "120"}
        ours = {"UV_PYTHON_INSTALL_DIR": str(home.interpreters)} | ({} if online else {"UV_OFFLINE": "1"})
        self._environment = defaults | os.environ | ours
        self._environment.pop("UV_TORCH_BACKEND", None)  # it arrives as an argument
        with zipfile.ZipFile(bundle.wheel("uv")) as wheel:
            (program,) = (name for name in wheel.namelist() if name.endswith(f"/scripts/{home.uv.name}"))
            home.uv.unlink(missing_ok=True)
            home.uv.write_bytes(wheel.read(program))
        home.uv.chmod(0o755)

    def run(self, *arguments: str | Path, on_download: OnDownload) -> None:
        """It looks in often, since a cancel cannot interrupt a long wait."""
        root, free = self._home.root, shutil.disk_usage(self._home.root).free
        with self._home.log.open("a", encoding="utf-8") as log:
            print("uv", *arguments, file=log, flush=True)
            start = log.tell()
            process = subprocess.Popen(
                [self._home.uv, "--color=never", *arguments],
                cwd=root,
                env=self._environment,
                stdout=log,
                stderr=log,
                creationflags=NO_WINDOW,
            )
        try:
            while process.poll() is None:
                time.sleep(0.2)
                on_download(*downloaded(self._said_since(start), free - shutil.disk_usage(root).free))
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            raise LongtakeError(cause(self._said_since(start)) or f"uv ended with exit code {process.returncode}")

    def _said_since(self, start: int) -> str:
        return self._home.log.read_bytes()[start:].decode(errors="replace")


def downloaded(output: str, written: int) -> tuple[float, float]:
    """uv names each large file as it starts and ends. One can be most of the whole, so the disk fills the gaps."""
    started = re.findall(r"^Downloading (.+) \(([\d.]+)([KMG]iB)\)", output, re.MULTILINE)
    ended = re.findall(r"^ Downloaded ([^\r\n]+)", output, re.MULTILINE)
    sizes = {name: float(number) * _UNITS[unit] for name, number, unit in started}
    if not (total := sum(sizes.values())):
        return 0.0, 0.0
    return max(sum(sizes.get(name, 0) for name in ended) / total, min(written / _UNPACKED / total, 0.95)), total


def cause(output: str) -> str:
    """The first and the last of uv's chain of causes."""
    chain = re.findall(r"^(?:error|\s+cause): ([^\r\n]+(?:\r?\n {3,}[^\r\n]+)*)", output, re.MULTILINE)
    ends = dict.fromkeys(chain[:1] + chain[-1:])
    return ": ".join(" ".join(each.split()).rstrip(".:") for each in ends)
