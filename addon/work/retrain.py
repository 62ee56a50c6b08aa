"""Sending a shot's edited splats back for more training."""

import zlib
from pathlib import Path

from longtake.formats.cameras import CameraTrack
from longtake.formats.splats import Splats
from longtake.job.errors import InputError
from longtake.job.events import Listener
from longtake.job.folder import REPORT, shot_of

from ..backend import Run
from ..nodes.stack import kind_in, layers
from ..scene import attributes, building, edited, viewport
from ..take import BLEND, Take
from .errand import Steps, follow, scratch_folder, when_free


def retrain(emit: Listener, take: Take, steps: int) -> Steps:
    if not (take.job / REPORT).exists():
        raise InputError(f"The job is not at '{take.job}'; say where it is under Report in the panel.")
    if CameraTrack.read(take.job).encode() != take.track.encode():
        raise InputError(f"'{take.job}' has run again since these splats were made; open it anew to retrain.")
    take_id, shot, job = take.root.session_uid, take.shot, take.job
    names = [name for name in take.report["splat_files"] if shot_of(name) == shot]
    shape = _shape(take, shot)
    with scratch_folder() as sent, scratch_folder() as trained:
        for block, name in enumerate(names):
            obj = take.part("splats", shot, block)
            edited.write_splats(sent / name, [obj] if obj else [], edited.in_job, without=["grade"])
        flags = f"--splats={sent}", f"--output={trained}", f"--steps={steps}"
        yield from follow(Run("retrain", *flags, "--", str(job)), emit)
        if found := (yield from when_free(take_id, emit)):
            if _shape(found, shot) != shape:
                raise InputError("The splats were changed meanwhile, and are kept as they are; retrain again.")
            _take_back(found, shot, [trained / name for name in names])


def _shape(take: Take, shot: int) -> list[int]:
    """It changes when splats are moved or deleted."""
    return [zlib.crc32(attributes.read(obj.data, "position").data) for obj in take.parts("splats", shot=shot)]


def _take_back(take: Take, shot: int, paths: list[Path]) -> None:
    """What the filters and the artist's own modifiers did is now part of the splats. Crops and grades stay live."""
    for block, path in enumerate(paths):
        if obj := take.part("splats", shot, block):
            building.show_block(take, Splats.read(path), obj[BLEND], shot, block)
            for modifier in (each for each in obj.modifiers if each.show_render and not kind_in(each)):
                modifier.show_viewport = modifier.show_render = False
    blocks = take.parts("splats", shot=shot)
    for layer in layers(blocks, "filter", "floaters"):
        layer.remove()
    viewport.lighten(blocks)
