"""Geometry that came with the input, in a COLMAP data set."""

from longtake.geometry.colmap import geometry_of
from longtake.geometry.model_files import read_model
from longtake.geometry.result import Geometry
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task
from longtake.video.inputs import Input
from longtake.video.keyframes import Keyframes

_FEWEST_POINTS = 16


def read(task: Task, keyframes: Keyframes) -> tuple[Geometry, Facts]:
    footage, kept = Input.at(task.input), set(keyframes.indices)
    task.begin("Reading the COLMAP model", 0, 1)
    model, frame_of_image = read_model(footage, (keyframes.width, keyframes.height))
    frame_of_image = {image: frame for image, frame in frame_of_image.items() if frame in kept}
    if len(frame_of_image) < 2:
        raise InputError(f"The images in '{footage.path / 'images'}' are not those that its COLMAP model names.")
    if model.num_points3D() < _FEWEST_POINTS:
        raise InputError(f"The COLMAP model in '{footage.model}' has too few points to start from.")
    return geometry_of(model, frame_of_image), {}
