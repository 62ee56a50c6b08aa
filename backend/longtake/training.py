"""The train stage from outside: which parts run when, and how far they have come together."""

from dataclasses import replace
from threading import Lock

from longtake.job.events import Event, Listener, Notice, Progress
from longtake.job.ledger import Ledger, Outcome, Part
from longtake.job.task import Task
from longtake.worker import Runner

# Where each kind of part ends, in shares of the stage's time. A shot in one block needs no survey and no mending.
_IN_ONE = {"survey": 0.0, "train": 0.92, "mend": 0.92, "score": 0.99, "gather": 1.0}
_IN_BLOCKS = {"survey": 0.1, "train": 0.72, "mend": 0.96, "score": 0.99, "gather": 1.0}


def train(task: Task, runner: Runner, emit: Listener) -> Outcome:
    """The parts that the ledger has as finished do not run again."""
    ledger, shots, ends, reached = Ledger(task.job), range(task.job.facts()["shots"]), _IN_BLOCKS, 0.0
    everything: list[Outcome] = []

    def run(kind: str, *waves: list[tuple[int, int]]) -> list[Outcome]:
        """The parts of each wave may run at once."""
        nonlocal reached
        parts = [part for wave in waves for part in wave]
        progress = _Together(len(parts), reached, ends[kind], emit)

        def one(number: int) -> Outcome:
            part = Part(kind, *parts[number])
            if not ledger.is_finished(part):
                outcome = runner.run(replace(task, part=part), progress.listener(number))
                ledger.record(part, outcome, finished=kind != "gather" and not task.job.is_stopping())
            progress.done[number] = 1.0
            return ledger.outcome(part) or ({}, [])

        outcomes = [each for wave in waves for each in runner.map(one, map(parts.index, wave))]
        everything.extend(outcomes)
        reached = ends[kind]
        return outcomes

    plans = [facts for facts, _ in run("survey", [(shot, 0) for shot in shots])]
    counts = [plan["blocks"] for plan in plans]
    if max(counts) == 1:
        ends, reached = _IN_ONE, 0.0
    blocks = [(shot, block) for shot in shots for block in range(counts[shot])]
    run("train", blocks)
    if not task.job.is_stopping():  # neighbours take turns, or both would make up for the same fault
        run("mend", *([(shot, b) for b in wave] for shot in shots if counts[shot] > 1 for wave in plans[shot]["waves"]))
    is_stopped = task.job.is_stopping()
    run("score", blocks)
    ((facts, _),) = run("gather", [(0, 0)])
    facts["stopped"] = is_stopped
    facts["peak_vram_gb"] = max(found.get("peak_vram_gb", 0.0) for found, _ in everything)
    return facts, list(dict.fromkeys(warning for _, warnings in everything for warning in warnings))


class _Together:
    """Turns the progress of several parts into that of the stage, and passes on once a notice that several give."""

    def __init__(self, count: int, start: float, end: float, emit: Listener) -> None:
        self.done, self._start, self._end, self._emit, self._lock = [0.0] * count, start, end, emit, Lock()
        self._told: set[str] = set()

    def listener(self, number: int) -> Listener:
        def hear(event: Event) -> None:
            with self._lock:
                if isinstance(event, Progress):
                    self.done[number] = event.fraction
                    share = sum(self.done) / len(self.done)
                    event = replace(event, fraction=self._start + (self._end - self._start) * share)
                if isinstance(event, Notice):
                    if event.message in self._told:
                        return
                    self._told.add(event.message)
                self._emit(event)

        return hear
