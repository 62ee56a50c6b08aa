"""Stages run in child processes, which keeps pycolmap and torch apart and lets a cancel stop native code at once.

A child takes one task after another, each a line of pickled hex, since loading its libraries can outlast a stage.
For the same reason, it is told ahead which stages are coming.
"""

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from queue import SimpleQueue
from typing import Protocol

from longtake.environment import ENVIRONMENT
from longtake.job.errors import CANCELLED, LongtakeError
from longtake.job.events import Event, Failed, Found, Listener, Notice, Progress
from longtake.job.folder import write_text
from longtake.job.ledger import Outcome
from longtake.job.process import EventProcess, when_lifeline_closes
from longtake.job.task import Task

# Not stages, but they need torch and so a child.
DEVICE_CHECK = "device"
NETWORK = "loger"
REHEARSAL = "rehearsal"  # is only ever expected, and nothing waits for it

_MODULES = {
    "frames": "longtake.video.stage",
    NETWORK: "longtake.loger.stage",
    "geometry": "longtake.geometry.stage",
    "refine": "longtake.geometry.refine",
    "seed": "longtake.geometry.prepare",
    "train": "longtake.splats.stage",
    DEVICE_CHECK: "longtake.splats.device",
    REHEARSAL: "longtake.splats.rehearsal",
}
WITH_TORCH = (DEVICE_CHECK, NETWORK, REHEARSAL, "train")
_CHILDREN = {"frames": "frames", "geometry": "geometry", "refine": "geometry", "seed": "geometry"}
_CHILDREN |= dict.fromkeys(WITH_TORCH, "torch")


class Runner(Protocol):
    """Where tasks run: on this machine, or on a cluster."""

    def expect(self, stages: Sequence[str]) -> None:
        """Only these are still to come, so what they need may be made ready."""

    def run(self, task: Task, emit: Listener) -> Outcome: ...

    def map[T, R](self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Do `work`, which runs tasks, for all `items` at once if it can."""

    def close(self) -> None:
        """End whatever is still running."""


class Workers:
    """A child for the frames, one for the geometry and one for torch. Each ends when its work does, for its memory."""

    def __init__(self) -> None:
        self._children: dict[str, EventProcess] = {}

    def expect(self, stages: Sequence[str]) -> None:
        for name in self._children.keys() - {_CHILDREN[stage] for stage in stages}:
            self._end(name)
        for stage in stages:
            self._child(stage).send(pickle.dumps(stage).hex())

    def run(self, task: Task, emit: Listener) -> Outcome:
        return outcome_of(self.events(task), emit)

    def events(self, task: Task) -> Iterator[Event]:
        """Up to the one that ends the task. The last progress comes again at least every second."""
        child, progress, is_over = self._child(task.stage), None, False
        child.send(pickle.dumps(task).hex())
        while not is_over and child.exit_code is None:
            for event in child.poll(wait=1.0):
                if isinstance(event, Progress):
                    progress = event
                else:
                    is_over = isinstance(event, Found | Failed)
                    yield event
            if progress:
                yield progress
        if not is_over:
            log = task.job.root / "failure.log"
            write_text(log, "\n".join(child.output))
            raise LongtakeError(f"The {task.stage} stage stopped: {child.last_words()} (details are in '{log}').")
        if task.stage == NETWORK:
            self._end(_CHILDREN[NETWORK])  # for the GPU's memory

    def map[T, R](self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return [work(item) for item in items]

    def close(self) -> None:
        self.expect([])

    def _child(self, stage: str) -> EventProcess:
        """One that died while it waited has lost nothing."""
        if (name := _CHILDREN[stage]) not in self._children or self._children[name].has_ended:
            self._children[name] = EventProcess(sys.executable, "longtake.worker", **ENVIRONMENT)
        return self._children[name]

    def _end(self, name: str) -> None:
        if child := self._children.pop(name, None):
            child.kill()


def outcome_of(events: Iterable[Event], emit: Listener) -> Outcome:
    """Passes on progress and notices."""
    facts, warnings = {}, []
    for event in events:
        match event:
            case Found():
                facts = event.facts
            case Failed():
                raise event.as_error()
            case Notice(message):
                warnings.append(message)
                emit(event)
            case _:
                emit(event)
    return facts, warnings


def _make_ready(stage: str) -> None:
    module = importlib.import_module(_MODULES[stage])
    if stage == REHEARSAL:
        module.run()


def _work(task: Task) -> None:
    try:
        task.emit(Found(importlib.import_module(_MODULES[task.stage]).run(task)))
    except (LongtakeError, OSError) as error:
        task.emit(Failed.of(error))


if __name__ == "__main__":
    lines: SimpleQueue[str] = SimpleQueue()
    when_lifeline_closes(lambda: os._exit(CANCELLED), lines.put)
    while True:
        match pickle.loads(bytes.fromhex(lines.get())):
            case str(stage):
                _make_ready(stage)
            case task:
                _work(task)
