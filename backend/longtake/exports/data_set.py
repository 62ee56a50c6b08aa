"""A COLMAP data set: the keyframes through one pinhole camera, and a model for each shot."""

from dataclasses import astuple
from pathlib import Path

import cv2  # noqa: F401  # before pycolmap, whose zlib would break its PNG codec
import numpy as np
import pycolmap

from longtake.exports.destination import whole_folder
from longtake.exports.footage import Footage
from longtake.exports.meter import announce
from longtake.exports.shots import keyframe_rows
from longtake.formats.cameras import Lens
from longtake.geometry.lenses import camera_of
from longtake.geometry.undistort import places_in_footage, resampled
from longtake.job.events import Listener, Notice
from longtake.job.result import Result
from longtake.video.images import write_image


def export_data_set(result: Result, source: Path, path: Path, extension: str, emit: Listener) -> None:
    footage, track = Footage(source, result.track), result.track
    names = {row: f"{track.start + row:06d}.{extension}" for row in np.flatnonzero(track.keyframe).tolist()}

    def write(row: int, image: np.ndarray) -> None:
        places = places_in_footage(footage.lens_at(row), track.pinhole)
        write_image(folder / "images" / names[row], resampled(image, places))

    with whole_folder(path, source) as folder:
        (folder / "images").mkdir()
        footage.for_each(track.keyframe, write, announce("Writing the data set", emit))
        for shot, points in enumerate(result.points):
            if not len(points):
                emit(Notice(f"Shot {shot + 1} has no points left, which trainers need to start from."))
            (folder / "sparse" / str(shot)).mkdir(parents=True)
            _model(result, shot, names).write(folder / "sparse" / str(shot))


def _model(result: Result, shot: int, names: dict[int, str]) -> pycolmap.Reconstruction:
    """A result keeps no sightings, so the points have no tracks."""
    track, points, model = result.track, result.points[shot], pycolmap.Reconstruction()
    width, height, *params = astuple(track.pinhole)
    model.add_camera_with_trivial_rig(camera_of(Lens("PINHOLE", width, height, params)))
    for image_id, row in enumerate(keyframe_rows(track, shot).tolist(), 1):
        image = pycolmap.Image(name=names[row], camera_id=1, image_id=image_id)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(np.linalg.inv(track.world_from_camera[row])[:3]))
    for position, color in zip(points.positions.astype(float), points.colors, strict=True):
        model.add_point3D(position, pycolmap.Track(), color)
    return model
