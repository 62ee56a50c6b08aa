"""What the benchmarks share. Run them from the checkout's root, as `python -m benchmarks.NAME`."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def reconstruct(footage: Path, job: Path, *flags: str) -> dict:
    """Run the command line on an empty job, and return its report with the wall time added."""
    shutil.rmtree(job, ignore_errors=True)
    return {"wall": timed("reconstruct", footage, job, *flags), **json.loads((job / "report.json").read_text())}


def export(job: Path, path: Path, *flags: str) -> float:
    return timed("export", job, path, *flags)


def timed(command: str, source: Path, output: Path, *flags: str | Path) -> float:
    """Run the command line, and return the wall time."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "longtake", command, source, "-o", output, *flags], check=True)
    return time.perf_counter() - began


@contextmanager
def stopwatch(label: str, record: Callable[[str, float, float], None]) -> Iterator[None]:
    """Records the wall time, and the CPU seconds of this process and of the children that end meanwhile."""
    wall, processor = time.perf_counter(), sum(os.times()[:4])
    yield
    record(label, time.perf_counter() - wall, sum(os.times()[:4]) - processor)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
