"""Between our geometry and pycolmap's reconstructions."""

from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pycolmap

from longtake.formats.cameras import Lens
from longtake.formats.points import Points
from longtake.formats.poses import transform
from longtake.geometry.result import Depth, Geometry, Tracks, Views

_HALF_CONFIDENCE = 0.01  # the relative error of depth at which confidence is one half
_LEAST_NOISE = 3e-4  # radians; a point that fits better than this was lucky


def camera_of(lens: Lens, camera_id: int = 1) -> pycolmap.Camera:
    return pycolmap.Camera(camera_id=camera_id, **asdict(lens))


def geometry_of(model: pycolmap.Reconstruction, frame_of_image: dict[int, int]) -> Geometry:
    """The part of `model` that the images named in `frame_of_image` solved, with depth where tracks give it."""
    image_ids = sorted(frame_of_image.keys() & set(model.reg_image_ids()), key=frame_of_image.__getitem__)
    images = [model.image(image_id) for image_id in image_ids]
    camera_ids, lens_of_view = np.unique([image.camera_id for image in images], return_inverse=True)
    cameras = [model.camera(camera_id) for camera_id in camera_ids]
    lenses = [Lens(each.model_name, each.width, each.height, each.params.tolist()) for each in cameras]
    camera_from_world = np.array([[*image.cam_from_world().matrix(), (0, 0, 0, 1)] for image in images])
    frames = np.array([frame_of_image[image_id] for image_id in image_ids])
    views = Views(frames, lens_of_view, np.linalg.inv(camera_from_world))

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
    tracks = Tracks(sightings[:, 0].astype(int), np.searchsorted(point_ids, sightings[:, 1]), sightings[:, 2:])

    in_camera = transform(camera_from_world[tracks.view], positions[tracks.point])  # [T, 3]
    miss = np.zeros(len(in_camera))  # radians
    for index, camera in enumerate(cameras):
        rows = lens_of_view[tracks.view] == index
        offsets = camera.img_from_cam(in_camera[rows]) - tracks.pixel[rows]
        miss[rows] = np.linalg.norm(offsets, axis=1) / camera.mean_focal_length()
    rays = positions[tracks.point] - views.world_from_camera[tracks.view, :3, 3]
    confidence = _confidence(tracks.point, rays, np.nan_to_num(miss, nan=1.0), len(positions))
    depth = Depth(frames[tracks.view], tracks.pixel, in_camera[:, 2], confidence[tracks.point])
    return Geometry(lenses, views, Points(positions, colors, confidence), tracks, depth)


def _confidence(point: np.ndarray, rays: np.ndarray, miss: np.ndarray, count: int) -> np.ndarray:
    """[count] from how well each point's depth is known: many sightings, wide apart, that agree.

    A point that came without sightings is taken on trust.
    """
    sightings = np.bincount(point, minlength=count)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(point, values, count) / np.maximum(sightings, 1)

    directions = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    spread = np.sqrt(np.maximum(1 - sum(mean(axis) ** 2 for axis in directions.T), 1e-12))
    relative_error = np.maximum(mean(miss), _LEAST_NOISE) / (spread * np.sqrt(np.maximum(sightings, 1)))
    return np.where(sightings > 0, 1 / (1 + relative_error / _HALF_CONFIDENCE), 1.0)


def reconstruction_of(geometry: Geometry) -> pycolmap.Reconstruction:
    """View v becomes image v + 1."""
    model, views, tracks = pycolmap.Reconstruction(), geometry.views, geometry.tracks
    for camera_id, lens in enumerate(geometry.lenses, 1):
        model.add_camera_with_trivial_rig(camera_of(lens, camera_id))
    point_ids = [
        model.add_point3D(position, pycolmap.Track(), color)
        for position, color in zip(geometry.points.positions, geometry.points.colors, strict=True)
    ]
    bounds = np.searchsorted(tracks.view, np.arange(len(views.frame) + 1))
    for view, (start, end) in enumerate(pairwise(bounds)):
        image = pycolmap.Image(str(views.frame[view]), tracks.pixel[start:end], views.lens[view] + 1, view + 1)
        camera_from_world = np.linalg.inv(views.world_from_camera[view])
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(camera_from_world[:3]))
        for index, point in enumerate(tracks.point[start:end]):
            model.add_observation(point_ids[point], pycolmap.TrackElement(view + 1, index))
    return model
