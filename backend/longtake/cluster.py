"""Running tasks on a Ray cluster whose nodes share the job folder. Each starts the same worker as it would here."""

import logging
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import longtake
from longtake.job.errors import InputError, LongtakeError
from longtake.job.events import Event, Failed, Listener, Notice
from longtake.job.ledger import Outcome
from longtake.job.task import Task
from longtake.worker import WITH_TORCH, Workers, outcome_of

try:
    import ray
except ImportError:
    raise InputError('A cluster needs Ray: in Longtake\'s checkout, run `pip install ".[ray]"`.') from None


_ATTEMPTS = 4
_AT_ONCE = 128  # tasks that wait for a node, at most


@contextmanager
def connected(address: str) -> Iterator[None]:
    with redirect_stdout(sys.stderr):  # or what Ray says of a lost node would land among the events
        _connect(address)
        try:
            yield
        finally:
            ray.shutdown()


def _connect(address: str) -> None:
    try:
        place = urlsplit(f"//{address}")
        socket.create_connection((place.hostname, place.port or 0), timeout=5).close()  # Ray would try for minutes
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Ray cluster can be used at '{address}', which should be HOST:PORT: {error}.") from None


class Cluster:
    """Runs one job's tasks."""

    def __init__(self) -> None:
        self._running: set[Any] = set()
        self._is_closed, self._lock = False, Lock()

    def expect(self, stages: Sequence[str]) -> None:
        """No node is known until it has a task."""

    def run(self, task: Task, emit: Listener) -> Outcome:
        for _ in range(_ATTEMPTS):
            try:
                return outcome_of(self._events(_with_absolute_paths(task)), emit)
            except ray.exceptions.RayError as error:
                cause = str(getattr(error, "cause", error)).splitlines()[0].removesuffix(".")
            if self._is_closed:
                break
            emit(Notice(f"A worker was lost, so its task starts again from what it had saved: {cause}."))
        raise LongtakeError(f"The {task.stage} stage failed on the cluster: {cause}.")

    def map[T, R](self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return at_once(work, items, self.close)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for running in self._running:
                ray.cancel(running, force=True)

    def _events(self, task: Task) -> Iterator[Event]:
        with self._lock:
            if self._is_closed:
                raise LongtakeError("The job was cancelled.")
            running: Any = _serve.options(**_needs(task)).remote(task, longtake.__version__)
            self._running.add(running)
        try:
            yield from map(ray.get, running)
        finally:
            with self._lock:
                self._running.discard(running)


def at_once[T, R](work: Callable[[T], R], items: Iterable[T], cancel: Callable[[], None]) -> list[R]:
    """After a failure, whatever else has begun still finishes."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            pool.shutdown()
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            cancel()
            raise
    return [each.result() for each in futures]


def _needs(task: Task) -> dict[str, float]:
    """A GPU, or else as many cores as the smallest node has: every stage uses all that it finds."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if task.stage in WITH_TORCH and task.device != "cpu" and any(node.get("GPU") for node in nodes):
        return {"num_gpus": 1, "num_cpus": 0}
    return {"num_cpus": min((node["CPU"] for node in nodes if node.get("CPU")), default=1)}


def _with_absolute_paths(task: Task) -> Task:
    recipe, geometry = task.recipe, task.recipe.geometry
    masks, checkpoint = (
        path and str(Path(path).absolute()) for path in (recipe.frames.masks, geometry.loger.checkpoint)
    )
    geometry = replace(geometry, loger=replace(geometry.loger, checkpoint=checkpoint))
    recipe = replace(recipe, frames=replace(recipe.frames, masks=masks), geometry=geometry)
    return replace(task, input=task.input.absolute(), recipe=recipe)


@ray.remote(max_retries=0)
def _serve(task: Task, version: str) -> Iterator[Event]:
    node = f"The node {socket.gethostname()}"
    if version != longtake.__version__:
        yield Failed.of(InputError(f"{node} has Longtake {longtake.__version__}, not {version}."))
    elif not task.job.root.is_dir():
        yield Failed.of(InputError(f"{node} cannot see '{task.job.root}'; the job must be in a shared folder."))
    else:
        with closing(Workers()) as workers:
            yield from workers.events(task)
