"""Reading a data set's COLMAP model, which pycolmap does without checking that its files are whole."""

import struct
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pycolmap

from longtake.job.errors import InputError
from longtake.job.reading import MALFORMED, require
from longtake.video import panorama
from longtake.video.images import Size, is_same_shape
from longtake.video.inputs import Input

_POSE = 7 * 8  # bytes


def read_model(footage: Input, size: Size) -> tuple[pycolmap.Reconstruction, dict[int, int]]:
    """The model at the `size` that its images are read at, and the frame of each image that it has solved."""
    assert footage.model
    frames = {_plain(str(path.relative_to(footage.path / "images"))): at for at, path in enumerate(footage.images)}
    try:
        if is_binary := all((footage.model / f"{name}.bin").is_file() for name in ("cameras", "images", "points3D")):
            _check_binary(footage.model)
        model = pycolmap.Reconstruction(footage.model)
        _check_numbers(model)
        names = {each: model.image(each).name for each in model.reg_image_ids()}
        names = names if is_binary else _whole_names(footage.model / "images.txt")
    except (*MALFORMED, MemoryError, struct.error):
        raise InputError(
            f"The COLMAP model in '{footage.model}' is damaged or incomplete; copy it again, or choose its "
            "'images' folder to have the cameras solved anew."
        ) from None
    if any(camera.model_name == "EQUIRECTANGULAR" for camera in model.cameras.values()):
        raise panorama.refusal(footage.path)
    frame_of_image = {each: frames[_plain(name)] for each, name in names.items() if _plain(name) in frames}
    for each, frame in frame_of_image.items():
        _match_size(model.image(each), footage.images[frame], size)
    for camera in model.cameras.values():
        camera.rescale(*size)
    return model, frame_of_image


def _plain(name: str) -> str:
    """The same whichever system wrote it: macOS keeps accents apart from their letters."""
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _whole_names(path: Path) -> dict[int, str]:
    """By image. COLMAP's own reader ends a name at its first space."""
    names = {}
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            if line.strip() and not line.lstrip().startswith("#"):
                fields = line.strip().split(maxsplit=9)
                names[int(fields[0])] = fields[9]
                next(lines, None)  # its sightings
    return names


def _match_size(image: pycolmap.Image, path: Path, size: Size) -> None:
    """Data sets often ship images smaller than those that were solved."""
    solved = image.camera.width, image.camera.height
    if not is_same_shape(solved, size):
        raise InputError(
            f"'{path}' is {size[0]}x{size[1]}, but its COLMAP camera is {solved[0]}x{solved[1]}; "
            "use the images that the model was solved from."
        )
    for sighting in image.points2D if solved != size else ():
        sighting.xy = sighting.xy * (size[0] / solved[0], size[1] / solved[1])


def _check_numbers(model: pycolmap.Reconstruction) -> None:
    for pose in (model.image(each).cam_from_world() for each in model.reg_image_ids()):
        require(abs(np.linalg.norm(pose.rotation.quat) - 1) < 0.01, np.isfinite(pose.translation).all())
    for camera in model.cameras.values():
        require(np.isfinite(camera.params).all(), camera.width, camera.height)
    require(np.isfinite([point.xyz for point in model.points3D.values()]).all())


def _check_binary(folder: Path) -> None:
    """Past the end of a file, COLMAP goes on reading numbers, for as long as there is memory."""
    for name, after_record in _RECORDS.items():
        if (path := folder / f"{name}.bin").is_file():
            data, end = path.read_bytes(), 8
            for _ in range(_count("<Q", data, 0)):
                end = after_record(data, end)
            require(end <= len(data))


def _count(layout: str, data: bytes, at: int) -> int:
    return int(struct.unpack_from(layout, data, min(at, len(data)))[0])


def _after_camera(data: bytes, at: int) -> int:
    model = pycolmap.CameraModelId(_count("<i", data, at + 4))
    return at + 24 + 8 * len(pycolmap.Camera.create_from_model_id(1, model, 1.0, 2, 2).params)


def _after_image(data: bytes, at: int) -> int:
    at = data.index(0, min(at + 8 + _POSE, len(data))) + 1  # past its name
    return at + 8 + 24 * _count("<Q", data, at)


def _after_point(data: bytes, at: int) -> int:
    return at + 51 + 8 * _count("<Q", data, at + 43)


def _after_frame(data: bytes, at: int) -> int:
    return at + 12 + _POSE + 16 * _count("<I", data, at + 8 + _POSE)


def _after_rig(data: bytes, at: int) -> int:
    sensors = _count("<I", data, at + 4)
    at += 16 if sensors else 8
    for _ in range(sensors - 1):
        at += 9 + _POSE * _count("?", data, at + 8)
    return at


# For each file, where the record that begins at a byte ends.
_RECORDS: dict[str, Callable[[bytes, int], int]] = {
    "cameras": _after_camera,
    "images": _after_image,
    "points3D": _after_point,
    "frames": _after_frame,
    "rigs": _after_rig,
}
