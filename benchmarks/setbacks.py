"""Training on a GPU while things go wrong: a small card, another program that takes its memory, a kill and a stop.

After those last two, the command is run again.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import torch

from benchmarks.common import row
from longtake.gpu import GB
from longtake.job import events
from longtake.job.folder import Job
from longtake.job.ledger import Ledger

Setback = Callable[[subprocess.Popen], object]

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
parser.add_argument("footage", type=Path)
parser.add_argument("--job", type=Path, default=Path("out/setbacks"))
parser.add_argument("--only", nargs="+", type=int, metavar="ROW", help="counted from 0")
options, flags = parser.parse_known_args()
job, taken = Job(options.job), []


def run(*others: str, setback: Setback | None = None, after: float = 0.0) -> list[str]:
    """The setback comes `after` so many seconds of training steps. Returns what the command had to say."""
    line = "-m", "longtake", "reconstruct", options.footage, "-o", job.root, "--json", "--geometry=sfm", "--holdout=8"
    said, began = [], None
    with subprocess.Popen([sys.executable, *line, *others, *flags], stdout=subprocess.PIPE, text=True) as process:
        for event in map(events.decode, process.stdout):
            match event:
                case events.Notice(message) | events.Failed(message):
                    said.append(message)
                case events.Progress(activity=activity) if setback and activity.startswith("Training"):
                    began = began or time.monotonic()
                    if time.monotonic() - began >= after:
                        setback(process)
                        setback = None
    assert not setback, "Training ended before its setback."
    return said


def leave_free(gigabytes: float) -> None:
    """This process plays the other program."""
    excess = torch.cuda.mem_get_info()[0] - int(gigabytes * GB)
    taken.append(torch.empty(excess, dtype=torch.uint8, device="cuda"))


def with_free(gigabytes: float) -> list[str]:
    leave_free(gigabytes)
    return run()


def kill(process: subprocess.Popen) -> None:
    for each in (*psutil.Process(process.pid).children(recursive=True), process):
        each.kill()


SETBACKS: dict[str, Callable[[], list[str]]] = {
    "None": run,
    "6 GB are free": lambda: with_free(6),
    "4 GB are free": lambda: with_free(4),
    "0.2 GB are free": lambda: with_free(0.2),
    "The rest of the card is taken after 2 s": lambda: run(setback=lambda _: leave_free(0.01), after=2),
    "After 5 s": lambda: run(setback=lambda _: leave_free(0.01), after=5),
    "Stopped after 5 s": lambda: run(setback=lambda _: job.set_stopping(True), after=5) + run(),
    "In 2 blocks, killed after 9 s": lambda: run("--blocks=2", setback=kill, after=9) + run("--blocks=2"),
}

run("--until=seed")
torch.cuda.mem_get_info()  # the first call is slow
row("Setback", "Seconds", "Splats", "PSNR", "It said")
for number, (name, suffer) in enumerate(SETBACKS.items()):
    if options.only and number not in options.only:
        continue
    job.forget("train")
    Ledger(job).close()
    began, said = time.perf_counter(), suffer()
    seconds, report = time.perf_counter() - began, job.report()
    is_trained = "train" in job.finished()
    result = (f"{report['gaussians']:,}", f"{report['holdout_psnr']:.2f}") if is_trained else ("", "")
    row(name, f"{seconds:.0f}", *result, " ".join(dict.fromkeys(said)))
    taken.clear()
    torch.cuda.empty_cache()
