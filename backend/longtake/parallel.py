"""Spreading per-keyframe work over the cores. OpenCV, NumPy and pycolmap all release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import cv2
from threadpoolctl import threadpool_limits

from longtake.job.task import OnProgress, counted

CORES = os.cpu_count() or 1
_AHEAD = 8  # results for each core


def parallel_map[T, R](
    work: Callable[[T], R], items: Sequence[T], on_progress: OnProgress = lambda done: None
) -> list[R]:
    return list(in_parallel(work, items, on_progress))


def in_parallel[T, R](work: Callable[[T], R], items: Sequence[T], on_progress: OnProgress) -> Iterator[R]:
    with threadpool_limits(1, "blas"):
        yield from counted(concurrently(work, items, _AHEAD * CORES), len(items), on_progress)


def concurrently[T, R](work: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    """The results in order, as they come. `most` are made ahead, or they would pile up before a slow caller."""
    cv2.setNumThreads(1)  # the libraries' own threads would only fight these
    with ThreadPoolExecutor(min(most, CORES)) as pool:
        submitted = (pool.submit(work, item) for item in items)
        coming = deque(islice(submitted, most))
        while coming:
            coming.extend(islice(submitted, 1))
            yield coming.popleft().result()


def ahead[T](items: Iterator[T]) -> Iterator[T]:
    """Produce each item in another thread while the caller deals with the last. None is not an item."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
