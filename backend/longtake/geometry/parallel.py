"""Spreading per-keyframe work over the cores. OpenCV, NumPy and pycolmap all release the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from longtake.job.task import OnProgress, counted

T = TypeVar("T")
R = TypeVar("R")


def parallel_map(work: Callable[[T], R], items: Sequence[T], on_progress: OnProgress) -> list[R]:
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(counted(pool.map(work, items), len(items), on_progress))
