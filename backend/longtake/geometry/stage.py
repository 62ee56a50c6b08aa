"""The geometry stage: run an engine on the keyframes."""

from collections.abc import Callable
from itertools import groupby

from longtake.geometry import sfm, supplied
from longtake.geometry.result import Geometry
from longtake.job.task import Facts, Task
from longtake.video.inputs import Input
from longtake.video.keyframes import Keyframes

ENGINES: dict[str, Callable[[Task, Keyframes], Geometry]] = {"sfm": sfm.solve, "colmap": supplied.read}


def run(task: Task) -> Facts:
    keyframes = Keyframes.read(task.job.folder("frames"))
    engine, reason = _choose_engine(task)
    geometry = ENGINES[engine](task, keyframes)
    geometry.write(task.output)
    solved = set(geometry.views.frame.tolist())
    if len(solved) < len(keyframes.indices):
        task.warn(_unsolved(keyframes, solved))
    return {"engine": engine, "engine_reason": reason, "keyframes_solved": len(solved), "shots": 1}


def _choose_engine(task: Task) -> tuple[str, str]:
    if Input.at(task.input).model:
        return "colmap", "The input is a COLMAP data set, which brings its own cameras and points."
    return "sfm", "Structure from motion is the engine that this version includes."


def _unsolved(keyframes: Keyframes, solved: set[int]) -> str:
    gaps = [list(run) for is_solved, run in groupby(keyframes.indices, solved.__contains__) if not is_solved]
    longest = sorted(sorted(gaps, key=len)[-5:])
    spans = ", ".join(f"{keyframes.times[gap[0]]:.1f} to {keyframes.times[gap[-1]]:.1f} s" for gap in longest)
    return (
        f"{sum(map(len, gaps))} of {len(keyframes.indices)} keyframes are not on the solved path "
        f"({spans}{', and more' * (len(gaps) > len(longest))}): they are left out of training, "
        "and the camera is guessed there."
    )
