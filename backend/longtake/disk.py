"""Refusing a job that the disk cannot hold, before the time is spent, and warning of one that it may not."""

import shutil
from collections.abc import Callable
from pathlib import Path

from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.ledger import Ledger
from longtake.job.recipe import Recipe

_KEYFRAME_RATE = 3  # a second, at least, until they are counted
_PHOTO_PIXEL = 0.4  # bytes, at least
_SPLAT = 3 * 248  # bytes: in the ledger, the stage's folder and the results
_GROWN = 0.3  # the share of the most splats that a scene usually reaches, at least


def check_before(
    job: Job, stages: tuple[str, ...], recipe: Recipe, size: tuple[int, int], frames: int, frame_rate: float
) -> None:
    """`size` is the keyframes'."""
    stride = recipe.frames.stride
    keyframes = frames // stride if stride else int(frames * min(_KEYFRAME_RATE / frame_rate, 1))
    _check(job, stages, least_bytes(stages, recipe, size, keyframes))


def least_bytes(stages: tuple[str, ...], recipe: Recipe, size: tuple[int, int], keyframes: int) -> float:
    photos = _PHOTO_PIXEL * keyframes * size[0] * size[1]
    return photos * (1 + ("seed" in stages)) + _GROWN * _splat_bytes(stages, recipe, keyframes)


def check_after_frames(job: Job, stages: tuple[str, ...], recipe: Recipe, warn: Callable[[str], None]) -> None:
    photos = _size(job.folder("frames")) * ("seed" in stages)
    splats = _splat_bytes(stages, recipe, job.facts()["keyframes"])
    _check(job, stages, photos + _GROWN * splats)
    if shortage := _shortage(job, stages, photos + splats):
        warn(f"The job may need {shortage}. If it fills up, make room, and the same command goes on.")


def _splat_bytes(stages: tuple[str, ...], recipe: Recipe, keyframes: int) -> float:
    """At most. A high limit that the user has set says little of what will grow."""
    return _SPLAT * min(recipe.train.splats.at(keyframes), 15_000 * keyframes) * ("train" in stages)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*") if path.is_file())


def _check(job: Job, stages: tuple[str, ...], needed: float) -> None:
    if shortage := _shortage(job, stages, needed):
        raise InputError(f"The job needs at least {shortage}; make room, or choose another folder.")


def _shortage(job: Job, stages: tuple[str, ...], needed: float) -> str | None:
    """What an interrupted run has left is either used or removed."""
    needed -= _size(Ledger(job).folder) + sum(_size(job.workspace(stage)) for stage in stages)
    free = shutil.disk_usage(next(folder for folder in (job.root, *job.root.parents) if folder.exists())).free
    if needed <= free:
        return None
    return f"{needed / 1e9:.3g} GB more on the disk of '{job.root}', which has {free / 1e9:.3g} free"
