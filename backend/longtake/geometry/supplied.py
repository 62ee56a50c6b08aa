"""Geometry that came with the input, in a COLMAP data set."""

import numpy as np
import pycolmap

from longtake.geometry.colmap import geometry_of
from longtake.geometry.result import Geometry
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task
from longtake.video.inputs import Input
from longtake.video.keyframes import Keyframes

_FEWEST_POINTS = 16


def read(task: Task, keyframes: Keyframes) -> tuple[Geometry, Facts]:
    footage = Input.at(task.input)
    task.begin("Reading the COLMAP model", 0, 1)
    try:
        model = pycolmap.Reconstruction(footage.model)
    except (ValueError, RuntimeError, IndexError, MemoryError):
        raise InputError(f"The COLMAP model in '{footage.model}' is damaged or incomplete.") from None
    names = {footage.images[i].relative_to(footage.path / "images").as_posix(): i for i in keyframes.indices}
    named = {image_id: model.image(image_id).name.replace("\\", "/") for image_id in model.reg_image_ids()}
    frame_of_image = {image_id: names[name] for image_id, name in named.items() if name in names}
    if len(frame_of_image) < 2:
        raise InputError(f"The images in '{footage.path / 'images'}' are not those that its COLMAP model names.")
    if model.num_points3D() < _FEWEST_POINTS:
        raise InputError(f"The COLMAP model in '{footage.model}' has too few points to start from.")
    _match_size(model, keyframes.width, keyframes.height)
    return geometry_of(model, frame_of_image), {}


def _match_size(model: pycolmap.Reconstruction, width: int, height: int) -> None:
    """Data sets often ship images smaller than those that were solved."""
    for image in model.images.values():
        factor = np.array([width / image.camera.width, height / image.camera.height])
        if abs(factor[0] / factor[1] - 1) > 0.02:
            solved = f"{image.camera.width}x{image.camera.height}"
            raise InputError(f"'{image.name}' is {width}x{height}, but its COLMAP camera is {solved}.")
        for sighting in image.points2D if (factor != 1).any() else ():
            sighting.xy = sighting.xy * factor
    for camera in model.cameras.values():
        camera.rescale(width, height)
