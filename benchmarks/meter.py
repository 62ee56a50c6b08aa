"""Watching a job from outside: the most that each stage takes of the machine's memory, the card's and the disk."""

import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress

import psutil

from longtake.job import events

_PERIOD = 0.25  # seconds


def metered(footage, job, *flags):
    """Run the command line. Returns its seconds, and the peaks by stage in bytes: RAM, GPU and disk."""
    line = sys.executable, "-m", "longtake", "reconstruct", footage, "-o", job, "--json", *flags
    peaks, stage, began = defaultdict(lambda: (0, 0, 0)), None, time.perf_counter()
    card = Card()
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:

        def watch():
            while process.poll() is None:
                with suppress(psutil.Error, OSError):  # a worker or a file has just gone
                    found = _resident(process.pid), card.used, _size(job)
                    peaks[stage] = tuple(map(max, peaks[stage], found))
                time.sleep(_PERIOD)

        threading.Thread(target=watch, daemon=True).start()
        for event in map(events.decode, process.stdout):
            match event:
                case events.StageStarted():
                    stage = event.stage
                    peaks[stage] = 0, 0, 0
                case events.Notice(message) | events.Failed(message):
                    print(message, flush=True)
    card.close()
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - began, {stage: each for stage, each in peaks.items() if stage}


def _resident(pid):
    parent = psutil.Process(pid)
    return sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))


def _size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


class Card:
    """All that the driver reports as used, the CUDA context included. Nothing else should be on the card."""

    def __init__(self):
        self.used, self.most, self._process = 0, 0, None
        if shutil.which("nvidia-smi"):
            query = "--query-gpu=memory.used", "--format=csv,noheader,nounits", f"--loop-ms={round(1000 * _PERIOD)}"
            self._process = subprocess.Popen(["nvidia-smi", "--id=0", *query], stdout=subprocess.PIPE)
            threading.Thread(target=self._read, daemon=True).start()

    def close(self):
        if self._process:
            self._process.kill()

    def _read(self):
        for line in self._process.stdout:
            self.used = int(line) * 2**20
            self.most = max(self.most, self.used)
