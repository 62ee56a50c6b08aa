"""The frames stage: decode the input once and keep its keyframes."""

from collections.abc import Iterator

from longtake.job.errors import InputError
from longtake.job.task import Facts, Task, counted
from longtake.video.images import fitted, write_image
from longtake.video.inputs import Input
from longtake.video.keyframes import Keyframes, image_path
from longtake.video.selection import every_nth, select_keyframes
from longtake.video.sources import Frame, open_source

_FEWEST_KEYFRAMES = 3


def run(task: Task) -> Facts:
    footage, recipe = Input.at(task.input), task.recipe.frames
    source = open_source(footage)
    size = fitted(source.size, recipe.long_side)
    times: list[float] = []

    def frames() -> Iterator[Frame]:
        for frame in counted(source.frames(), source.expected_frames, task.begin("Choosing keyframes", 0, 1)):
            times.append(frame.time)
            yield frame

    stride = recipe.stride or (1 if footage.model else 0)  # a data set's images have been chosen already
    indices = []
    for frame in every_nth(frames(), stride) if stride else select_keyframes(frames(), source.size, recipe.spacing):
        write_image(image_path(task.output, frame.index), frame.rgb(size))
        indices.append(frame.index)

    if len(times) < _FEWEST_KEYFRAMES:
        raise InputError(f"'{task.input}' has too few pictures: at least {_FEWEST_KEYFRAMES} are needed.")
    if len(indices) < _FEWEST_KEYFRAMES and stride:
        raise InputError(f"A stride of {stride} leaves too few of the {len(times)} frames of '{task.input}'.")
    if len(indices) < _FEWEST_KEYFRAMES:
        raise InputError(f"The picture in '{task.input}' hardly moves; film while walking through the scene.")
    for warning in source.warnings:
        task.warn(warning)
    Keyframes(*source.size, _true_rate(source.frame_rate, times), times, indices).write(task.output)
    return {"frames": len(times), "keyframes": len(indices), "training_size": size}


def _true_rate(claimed: float, times: list[float]) -> float:
    """The file's own rate, such as exactly 30000/1001, unless the timestamps contradict it."""
    measured = (len(times) - 1) / times[-1]
    return claimed if abs(measured / claimed - 1) < 0.02 else measured
