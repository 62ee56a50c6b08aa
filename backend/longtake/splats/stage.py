"""One part of the train stage, in a worker."""

from functools import partial

from longtake.formats.cameras import CameraTrack
from longtake.gpu import device_name, peak_vram_gb
from longtake.job.task import Facts, Task
from longtake.splats import block, gather, mending, scoring, survey
from longtake.splats.memory import Allowance, within
from longtake.splats.shot import Shot

_WORK = {"survey": survey.run, "train": block.train, "mend": mending.run, "score": scoring.run}


def run(task: Task) -> Facts:
    assert task.part
    task.begin("Preparing to train", 0, 0)
    track = CameraTrack.read(task.job.folder("refine"))
    if task.part.kind == "gather":
        return gather.run(task, track)
    shot = Shot(task, track, task.part.shot)
    work = partial(_WORK[task.part.kind], shot, task.part.block)
    facts = within(partial(Allowance.claim, shot.device, shot.recipe, shot.pinhole), work, task.warn)
    return facts | {"device": device_name(shot.device), "peak_vram_gb": peak_vram_gb(shot.device)}
