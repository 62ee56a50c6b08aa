"""Set-up copies this into the backend's environment, whose Python runs it at every start."""

import os
import sys
from pathlib import Path

# A studio's PYTHONPATH is meant for its other programs, and would hide the tested packages.
_foreign = {Path(each).resolve() for each in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if each}
sys.path[:] = [each for each in sys.path if Path(each).resolve() not in _foreign]

if (_compiler := Path(sys.prefix, "bin", "zig-cc")).exists():
    os.environ.setdefault("CC", str(_compiler))
