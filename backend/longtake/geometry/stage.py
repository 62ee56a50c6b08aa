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
    views = geometry.views
    return {"cuts": [], **facts, "keyframes_solved": int(views.solved.sum()), "shots": int(views.shot.max()) + 1}
