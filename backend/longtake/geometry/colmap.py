"""Between our geometry and pycolmap's reconstructions."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pycolmap

from longtake.formats.cameras import Lens
from longtake.geometry.lenses import camera_of, lens_of
from longtake.geometry.result import Geometry, Tracks, Views
from longtake.geometry.structure import assemble


def geometry_of(model: pycolmap.Reconstruction, frame_of_image: dict[int, int]) -> Geometry:
    """The part of `model` that the images named in `frame_of_image` solved, with depth where tracks give it."""
    image_ids = sorted(frame_of_image.keys() & set(model.reg_image_ids()), key=frame_of_image.__getitem__)
    images = [model.image(image_id) for image_id in image_ids]
    camera_ids, lens_of_view = np.unique([image.camera_id for image in images], return_inverse=True)
    lenses = [lens_of(model.camera(camera_id)) for camera_id in camera_ids]
    frames = np.array([frame_of_image[each] for each in image_ids])
    views = replace(Views.of(frames, poses_of(model, image_ids)), lens=lens_of_view)

    point_ids = sorted(model.point3D_ids())
    positions = np.array([model.point3D(each).xyz for each in point_ids]).reshape(-1, 3)
    colors = np.array([model.point3D(each).color for each in point_ids], np.uint8).reshape(-1, 3)
    sightings = np.array(
        [
            (view, each.point3D_id, *each.xy)
            for view, image in enumerate(images)
            for each in image.get_observation_points2D()
        ]
    ).reshape(-1, 4)
    sightings = sightings[np.isin(sightings[:, 1], point_ids)]  # a supplied model's points may have been thinned
    tracks = Tracks(sightings[:, 0].astype(int), np.searchsorted(point_ids, sightings[:, 1]), sightings[:, 2:])
    return assemble(lenses, views, positions, colors, tracks)


def poses_of(model: pycolmap.Reconstruction, image_ids: Iterable[int]) -> np.ndarray:
    """[N, 4, 4] world_from_camera."""
    return np.linalg.inv([[*model.image(each).cam_from_world().matrix(), (0, 0, 0, 1)] for each in image_ids])


def reconstruction_of(
    lenses: list[Lens], views: Views, positions: np.ndarray, tracks: Tracks
) -> pycolmap.Reconstruction:
    """Lens, view and point n each get the id n + 1."""
    model = pycolmap.Reconstruction()
    for camera_id, lens in enumerate(lenses, 1):
        model.add_camera_with_trivial_rig(camera_of(lens, camera_id))
    for view, camera_from_world in enumerate(np.linalg.inv(views.world_from_camera)):
        image = pycolmap.Image(str(view), tracks.pixel[tracks.rows(view)], views.lens[view] + 1, view + 1)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(camera_from_world[:3]))
    elements = [pycolmap.Track() for _ in positions]
    index_in_view = np.arange(len(tracks.view)) - np.searchsorted(tracks.view, tracks.view)
    for point, image_id, index in np.column_stack([tracks.point, tracks.view + 1, index_in_view]).tolist():
        elements[point].add_element(image_id, index)
    for position, track in zip(positions, elements, strict=True):
        model.add_point3D(position, track)
    return model
