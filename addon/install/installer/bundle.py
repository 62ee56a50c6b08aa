"""What the zip brings: the longtake wheel, uv, and the tested versions."""

import hashlib
import sys
from functools import cache
from pathlib import Path

from longtake.job.errors import LongtakeError

_WHEELS = Path(__file__).parents[3] / "wheels"
_PINS = Path(__file__).with_name("pins")


def wheel(name: str) -> Path:
    if not (found := next(_WHEELS.glob(f"{name}-*.whl"), None)):
        raise LongtakeError(f"The add-on has lost its copy of {name}; install it again from its zip.")
    return found


def python_version() -> str:
    return (_PINS / "python.txt").read_text().strip()


def pins(for_gpu: bool) -> Path:
    return _PINS / f"{sys.platform}-{'cuda' if for_gpu else 'cpu'}.txt"


@cache
def fingerprint() -> str:
    """Changes with any other build of the backend, even under the same version."""
    files = sorted([*_WHEELS.glob("longtake-*.whl"), *_PINS.iterdir()])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
