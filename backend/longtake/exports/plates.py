"""Undistorted plates that line up with the tracked camera, and the ST maps between them and the footage."""

from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np

from longtake.exports.destination import whole_folder
from longtake.exports.footage import Footage
from longtake.exports.meter import announce
from longtake.formats.cameras import Lens, Pinhole
from longtake.geometry.undistort import places_in_footage, places_in_plate, resampled
from longtake.job.events import Listener
from longtake.job.result import Result
from longtake.video.images import write_image

_JPEG_QUALITY = 92
_STEPS = 2**17  # across a map; the finer digits would treble its file
_MAPS: dict[str, Callable[[Lens, Pinhole], np.ndarray]] = {"undistort": places_in_footage, "redistort": places_in_plate}


def export_plates(result: Result, source: Path, path: Path, extension: str, emit: Listener) -> None:
    """A lens that changes needs maps for every frame. They outweigh the plates, so JPEG ones go without."""
    footage, track = Footage(source, result.track), result.track
    cameras = [(footage.lens_at(row), track.pinhole_at(row)) for row in range(len(track.times))]
    is_steady, steady_places = all(each == cameras[0] for each in cameras), places_in_footage(*cameras[0])

    resample = resampled if extension == "png" else _quickly_resampled

    def write(row: int, image: np.ndarray) -> None:
        number = f"{track.start + row + 1:06d}"
        places = steady_places if is_steady else places_in_footage(*cameras[row])
        write_image(folder / f"plate.{number}.{extension}", resample(image, places), _JPEG_QUALITY)
        if not is_steady and extension == "png":
            _write_maps(folder, f"{number}.exr", *cameras[row])

    with whole_folder(path, source) as folder:
        footage.for_each(np.ones(len(cameras), bool), write, announce("Writing plates", emit))
        if is_steady:
            _write_maps(folder, "exr", *cameras[0])


def _quickly_resampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A little softer, in a third of the time."""
    whole, fractions = cv2.convertMaps(places, np.empty(0), cv2.CV_16SC2)
    return cv2.remap(image, whole, fractions, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _write_maps(folder: Path, suffix: str, lens: Lens, pinhole: Pinhole) -> None:
    """Red and green run from 0 to 1 between the picture's edges, from the bottom left. Blender masks by blue."""
    size = np.array([pinhole.width, pinhole.height], np.float32)
    for name, places_of in _MAPS.items():
        s, t = np.moveaxis(np.round((places_of(lens, pinhole) + 0.5) / size * _STEPS) / _STEPS, 2, 0)
        (folder / f"{name}.{suffix}").write_bytes(_exr(np.dstack([s, 1 - t, np.ones_like(s)])))


def _exr(image: np.ndarray) -> bytes:
    """Of [H, W, 3] float32."""
    codec = av.CodecContext.create("exr", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.height, codec.width = image.shape[:2]
    codec.pix_fmt, codec.options, codec.thread_count = "gbrpf32le", {"compression": "zip16", "format": "float"}, 1
    return b"".join(map(bytes, [*codec.encode(av.VideoFrame.from_ndarray(image, "gbrpf32le")), *codec.encode()]))
