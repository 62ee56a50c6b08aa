"""The frames stage: decode the input once and keep its keyframes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from longtake.job import arrays
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task, counted
from longtake.parallel import concurrently
from longtake.video.diagnosis import diagnose
from longtake.video.frame import Frame
from longtake.video.images import fitted, write_image
from longtake.video.inputs import Input
from longtake.video.keyframes import Keyframes, image_path
from longtake.video.masks import Masks, mask_of, write_mask
from longtake.video.motion import Measured, measure
from longtake.video.selection import every_nth, select_keyframes
from longtake.video.stretch import Stretch
from longtake.video.trails import TRAILS, Trails

_FEWEST_KEYFRAMES = 3
_WRITERS = 3  # keyframes in hand at once: enough to keep pace with the tracker
_DARK = 20  # grey levels that a covered lens does not reach


def run(task: Task) -> Facts:
    footage, recipe = Input.at(task.input), task.recipe.frames
    source = Stretch(footage, recipe)
    size, masks = fitted(source.size, recipe.long_side), recipe.masks and Masks.at(Path(recipe.masks))
    times: list[float] = []
    sightings = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros((0, 2), np.float32), np.zeros((0, 2)))]

    def frames() -> Iterator[Frame]:
        for frame in counted(source.frames(), source.expected_frames, task.begin("Choosing keyframes", 0, 1)):
            times.append(frame.time)
            yield frame

    def measured() -> Iterator[Measured]:
        brightest = 0.0
        for each in measure(frames(), source.size):
            brightest = max(brightest, each.brightest)
            sightings.append(
                (np.full(len(each.trails), each.frame.index, np.int32), each.trails, each.corners, each.pan[None])
            )
            yield each
        if brightest < _DARK and len(times) >= _FEWEST_KEYFRAMES:
            raise InputError(f"The picture in '{task.input}' is black throughout; uncover the lens, or add light.")

    def written(frame: Frame) -> Frame:
        write_image(image_path(task.output, frame.index), frame.rgb(size))
        return frame

    def masked(frame: Frame) -> int:
        used = [masks.of(recipe.start + frame.index, size, source.whole.stored_size)] if masks else []
        if (alpha := frame.alpha()) is not None:
            used.append(mask_of(alpha > 127, size))
        if used:
            write_mask(task.output, frame.index, np.minimum.reduce(used))
        return frame.index

    stride = recipe.stride or (1 if footage.model else 0)  # a data set's images have been chosen already
    if stride:
        chosen = every_nth(frames() if footage.model else (each.frame for each in measured()), stride)
    else:
        chosen = select_keyframes(measured(), recipe.spacing)
    indices = [masked(frame) for frame in concurrently(written, chosen, _WRITERS)]

    if len(times) < _FEWEST_KEYFRAMES:
        raise InputError(f"'{task.input}' has too few pictures: at least {_FEWEST_KEYFRAMES} are needed.")
    if len(indices) < _FEWEST_KEYFRAMES and stride:
        raise InputError(f"A stride of {stride} leaves too few of the {len(times)} frames of '{task.input}'.")
    if len(indices) < _FEWEST_KEYFRAMES:
        raise InputError(f"The picture in '{task.input}' hardly moves; film while walking through the scene.")
    for warning in source.warnings:
        task.warn(warning)
    if masks:
        masks.check_count(recipe.start + len(times), is_whole=not (recipe.stop or source.warnings))
    keyframes = Keyframes(*source.size, _true_rate(source.frame_rate, times), times, indices, source.whole.focal)
    trails = Trails(*map(np.concatenate, zip(*sightings, strict=True)))
    for warning in diagnose(keyframes, trails):
        task.warn(warning)
    keyframes.write(task.output)
    arrays.save(task.output / TRAILS, trails)
    return {"frames": len(times), "keyframes": len(indices), "training_size": size}


def _true_rate(claimed: float, times: list[float]) -> float:
    """The file's own rate, such as exactly 30000/1001, unless the timestamps contradict it."""
    measured = (len(times) - 1) / (times[-1] - times[0])
    return claimed if abs(measured / claimed - 1) < 0.02 else measured
