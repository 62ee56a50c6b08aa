"""`longtake doctor`: is everything here, and what will train?"""

import platform
import subprocess
import sys
from contextlib import suppress

from longtake.job.errors import DONE, FAILED
from longtake.job.events import Failed, Listener, Notice, Progress

# Each check has a process of its own, since pycolmap and torch must not share one.
_CHECKS = {
    "Video": "import av, cv2; print(f'PyAV {av.__version__}, OpenCV {cv2.__version__}')",
    "Geometry": "import pycolmap; print(f'pycolmap {pycolmap.__version__}')",
    "Exports": "import skimage; from pxr import Usd; "
    "print(f'scikit-image {skimage.__version__},', 'USD %d.%d' % Usd.GetVersion()[1:])",
    "Training": "from longtake.splats.self_test import main; main()",
}


def examine(emit: Listener) -> int:
    emit(Notice(f"Python {platform.python_version()} at {sys.executable}"))
    exit_code = DONE
    for done, (subject, code) in enumerate(_CHECKS.items()):
        emit(Progress("doctor", f"Testing {subject.lower()}", done / len(_CHECKS)))
        check = _run(code)
        if check.returncode:
            cause = check.stderr.strip().rpartition("\n")[2] or f"exit code {check.returncode}"
            emit(Failed(f"The test of {subject.lower()} failed: {cause}", exit_code := FAILED))
        for line in check.stdout.splitlines():
            emit(Notice(f"{subject}: {line}"))
    return exit_code


def _run(code: str) -> subprocess.CompletedProcess[str]:
    """It waits in short spells, since a cancel cannot interrupt a long one."""
    command, pipe = [sys.executable, "-P", "-X", "utf8", "-c", code], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace") as process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=0.2)
                    return subprocess.CompletedProcess(command, process.returncode, *output)
        finally:
            process.kill()
