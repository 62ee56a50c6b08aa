"""Runs one stage in a process of its own: `python -m longtake.worker TASK`, pickled and in hex.

That keeps pycolmap and torch apart, lets a cancel stop native code at once, and returns all memory
between stages.
"""

import importlib
import os
import pickle
import sys

from longtake.job import events
from longtake.job.errors import CANCELLED, DONE, FAILED, LongtakeError
from longtake.job.process import when_lifeline_closes
from longtake.job.task import Task

# Not stages, but they need torch and so a process each.
DEVICE_CHECK = "device"
NETWORK = "loger"

# Libraries read these when they load, so the parent sets them.
ENVIRONMENT = {
    "GLOG_minloglevel": "1",  # pycolmap would narrate every iteration
    "GOMP_SPINCOUNT": "3000",  # threads that spin for longer halve the speed as soon as Blender wants a core
    "MALLOC_MMAP_THRESHOLD_": str(2**30),  # glibc would hand every step's arrays back and fault them in again
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}

_MODULES = {
    "frames": "longtake.video.stage",
    NETWORK: "longtake.loger.stage",
    "geometry": "longtake.geometry.stage",
    "refine": "longtake.geometry.refine",
    "seed": "longtake.geometry.prepare",
    "train": "longtake.splats.stage",
    DEVICE_CHECK: "longtake.splats.device",
}


def work(task: Task) -> int:
    try:
        facts = importlib.import_module(_MODULES[task.stage]).run(task)
    except (LongtakeError, OSError) as error:
        task.emit(events.Failed.of(error))
        return FAILED
    task.emit(events.Found(facts))
    return DONE


if __name__ == "__main__":
    when_lifeline_closes(lambda: os._exit(CANCELLED))
    sys.exit(work(pickle.loads(bytes.fromhex(sys.argv[1]))))
