"""Checking what `longtake retrain` is given, and seeing each block through."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from longtake.formats.splats import read_chunks
from longtake.geometry.result import DEPTH
from longtake.job.errors import InputError
from longtake.job.events import Listener
from longtake.job.folder import Job, replacing
from longtake.job.recipe import TrainRecipe, recipe_for, retraining_recipe
from longtake.job.result import Result
from longtake.job.settings import STAGES, Settings
from longtake.job.task import Meter, Task
from longtake.splats.device import choose_device
from longtake.splats.memory import Allowance, within
from longtake.splats.retraining.shot import EditedShot
from longtake.video.keyframes import image_path

_COMPARING = 0.05  # of the time


def retrain(
    job: Job, folder: Path, output: Path, settings: Settings, emit: Listener, recipe: TrainRecipe | None = None
) -> None:
    """From the edited files in `folder` to files of the same names in `output`, which appear together at the end.

    An experiment may bring its own `recipe`.
    """
    result, (footage, trained) = Result.read(job, needs_splats=True), job.request()
    _check_job(job, result)
    edited = _edited_files(result, folder)
    _check_output(job, output)
    recipe = recipe or retraining_recipe(trained, settings)
    task = Task("retrain", footage, job, recipe_for(trained), settings.device, emit)
    meter = Meter(task.begin("Finding the edits", 0, _COMPARING), len(edited))
    device = choose_device(settings.device, task.warn)

    def claim() -> Allowance:
        return Allowance.claim(device, recipe, result.training_pinhole).without_growth()

    allowance = claim()
    shots = [EditedShot(job, result, shot, paths, recipe, device, meter.part(1)) for shot, paths in edited.items()]
    for shot in shots:
        shot.check_room(allowance)
    if altered := sum(shot.altered for shot in shots):
        task.warn(f"{altered:,} of the splats were moved or changed, so those are kept as they are.")
    if not all(shot.fits(allowance) for shot in shots):
        task.warn("Not all blocks fit in memory, so each is retrained among the others' splats that look largest.")

    blocks = [(shot, number, block) for shot in shots for number, block in enumerate(shot.blocks)]
    work = np.cumsum([0] + [block.size + 1 for *_, block in blocks])
    marks = (_COMPARING + (1 - _COMPARING) * work / work[-1]).tolist()
    output.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for done, (shot, number, block) in enumerate(blocks):
            activity = f"Retraining block {done + 1} of {len(blocks)}" if len(blocks) > 1 else "Retraining"
            on_progress = task.begin(activity, *marks[done : done + 2])
            path = files.enter_context(replacing(output / block.edited.name))
            within(claim, partial(shot.retrain, number, path, on_progress), task.warn)
    task.begin("Retraining", 1, 1)


def _check_job(job: Job, result: Result) -> None:
    photos = [image_path(job.folder("seed"), frame) for frame in np.flatnonzero(result.track.keyframe).tolist()]
    for stage, paths in (("refine", [job.folder("refine") / DEPTH]), ("seed", photos)):
        checksums = job.checksums(stage)
        if damaged := next((path for path in paths if not checksums.vouch_for(path, path.name)), None):
            raise InputError(
                f"The job no longer has the keyframes that retraining needs, as '{damaged}' is missing or damaged; "
                f"{job.cure(stage)}."
            )


def _edited_files(result: Result, folder: Path) -> dict[int, list[Path]]:
    """By shot. One that has none of its files is left out."""
    every = {shot: [folder / path.name for path in blocks] for shot, blocks in enumerate(result.splats)}
    edited = {shot: paths for shot, paths in every.items() if any(map(Path.is_file, paths))} or every
    for path in (path for paths in edited.values() for path in paths):
        if not path.is_file():
            raise InputError(f"'{path}' is missing: a shot needs a file for each of its blocks, named as in the job.")
        next(read_chunks(path, 1))
    return edited


def _check_output(job: Job, output: Path) -> None:
    if output.is_file():
        raise InputError(f"'{output}' is a file; the retrained splats need a folder.")
    if output.resolve() in (each.resolve() for each in (job.root, *map(job.folder, STAGES))):
        raise InputError(f"'{output}' holds the job's own files; choose another folder for the retrained splats.")
    if any(Job(each).exists() for each in (output, *[output.parent] * (output.name in STAGES))):
        raise InputError(f"'{output}' holds another job's files; choose another folder for the retrained splats.")
