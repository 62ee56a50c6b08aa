"""`longtake doctor`: is everything here, and what will train?"""

import platform
import subprocess
import sys

from longtake.job.errors import DONE, FAILED
from longtake.job.events import Failed, Listener, Notice

# Each check has a process of its own, since pycolmap and torch must not share one.
_CHECKS = {
    "Video": "import av, cv2; print(f'PyAV {av.__version__}, OpenCV {cv2.__version__}')",
    "Geometry": "import pycolmap; print(f'pycolmap {pycolmap.__version__}')",
    "Training": "from longtake.splats.self_test import main; main()",
}


def examine(emit: Listener) -> int:
    emit(Notice(f"Python {platform.python_version()} at {sys.executable}"))
    exit_code = DONE
    for subject, code in _CHECKS.items():
        check = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, errors="replace")
        if check.returncode:
            cause = check.stderr.strip().rpartition("\n")[2] or f"exit code {check.returncode}"
            emit(Failed(f"{subject}: {cause}", exit_code := FAILED))
        for line in check.stdout.splitlines():
            emit(Notice(f"{subject}: {line}"))
    return exit_code
