"""The geometry stage: run the engine that the pipeline has settled on."""

from collections.abc import Callable

from longtake.geometry import sfm, supplied
from longtake.geometry.prior import engine as loger
from longtake.geometry.result import Geometry
from longtake.job.task import Facts, Task
from longtake.video.keyframes import Keyframes

Engine = Callable[[Task, Keyframes], tuple[Geometry, Facts]]

ENGINES: dict[str, Engine] = {"loger": loger.solve, "sfm": sfm.solve, "colmap": supplied.read}


def run(task: Task) -> Facts:
    keyframes = Keyframes.read(task.job.folder("frames"))
    geometry, facts = ENGINES[task.recipe.geometry.engine](task, keyframes)
    geometry.write(task.output)
    warn_of_unsolved(task, keyframes, set(keyframes.indices) - set(geometry.views.frame.tolist()))
    return facts | {"keyframes_solved": len(geometry.views.frame), "shots": 1}


def warn_of_unsolved(task: Task, keyframes: Keyframes, frames: set[int]) -> None:
    if frames:
        task.warn(
            f"{len(frames)} of {len(keyframes.indices)} keyframes are not on the solved path "
            f"({keyframes.time_spans(frames)}): they are left out of training, and the camera is guessed there."
        )
