"""Making the backend's environment: a Python, the packages, and what the system lacks."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from longtake.job.errors import LongtakeError
from longtake.job.events import Listener, Progress

from . import bundle, machine
from .home import Home
from .uv import Uv

STAGE = "set-up"
INSTALLED = 0.85  # of the whole; the self-test takes the rest
_HAS_PYTHON = 0.05
_ZIG_CC = '#!/bin/sh\nexec "${0%/*}/python" -m ziglang cc -w "$@"\n'


def install(home: Home, gpu: bool, online: bool, emit: Listener) -> None:
    """Only an environment that once passed is updated in place. Any other is made anew, from what was downloaded."""
    earlier = home.receipt()
    if not home.downloads.exists() and not earlier:
        _check_room(home, gpu)
    home.log.unlink(missing_ok=True)
    uv = Uv(home, online)

    def step(activity: str, start: float, end: float, attempts: Sequence[Sequence[str | Path]]) -> None:
        """Until one of `attempts` succeeds."""

        def report(done: float, size: float) -> None:
            doing = f"Downloading {size / 1e9:.2g} GB" if size > 1e8 and done < 1 else activity
            emit(Progress(STAGE, doing, start + done * (end - start)))

        failures = []
        for arguments in attempts:
            report(0, 0)
            try:
                return uv.run(*arguments, on_download=report)
            except LongtakeError as error:
                failures.append(error)
        advice = "" if online else " It may need online access, which is off."
        raise LongtakeError(f"{activity} failed: {failures[0]}.{advice} The details are in '{home.log}'.")

    home.revoke()
    if not earlier or earlier.python != bundle.python_version():
        if home.environment.exists():
            shutil.rmtree(home.environment)
        step("Getting Python", 0, _HAS_PYTHON, _python_attempts(home))
    step("Installing packages", _HAS_PYTHON, INSTALLED, _package_attempts(home, gpu))
    _complete(home)


def _check_room(home: Home, gpu: bool) -> None:
    free, needed = shutil.disk_usage(home.root).free / 1e9, machine.disk_gb(gpu)
    if free < needed:
        raise LongtakeError(
            f"The backend needs {needed} GB on the disk of '{home.parent}', which has {free:.1f} free; "
            "make room, or choose another folder."
        )


def _python_attempts(home: Home) -> list[list[str | Path]]:
    """uv's own Python outlives Blender's, and has the headers and the `libs` folder that Triton builds against.

    Where it cannot be downloaded the system's will do, except on Windows, where set-up adds files to it.
    """
    sources = ["--managed-python"] if sys.platform == "win32" else ["--managed-python", "--no-managed-python"]
    return [["venv", "--no-project", f"--python={bundle.python_version()}", each, home.environment] for each in sources]


def _package_attempts(home: Home, gpu: bool) -> list[list[str | Path]]:
    shutil.copyfile(bundle.pins(gpu), home.root / "pins.txt")  # uv would split a whole path at its spaces
    wanted = f"longtake @ {bundle.wheel('longtake').as_uri()}", *machine.missing_packages(gpu)
    how = "--constraints=pins.txt", "--exact", "--no-build", "--reinstall-package=longtake"
    backends = [[f"--torch-backend={name}"] if name else [] for name in machine.torch_backends(gpu)]
    return [["pip", "install", "--python", home.python, *wanted, *how, *backend] for backend in backends]


def _complete(home: Home) -> None:
    shutil.copyfile(Path(__file__).with_name("start_up.py"), home.site_packages / "_longtake_start_up.py")
    (home.site_packages / "longtake.pth").write_text("import _longtake_start_up\n")

    compiler = home.python.with_name("zig-cc")
    compiler.unlink(missing_ok=True)
    if (home.site_packages / "ziglang" / "__main__.py").exists():
        compiler.write_text(_ZIG_CC)
        compiler.chmod(0o755)

    # Windows looks for the Visual C++ runtime beside the real python.exe, not beside the environment's launcher.
    for real in home.interpreters.glob("*/python.exe"):
        for library in home.python.parent.glob("*140*.dll"):
            if not real.with_name(library.name).exists():
                shutil.copy(library, real.parent)
