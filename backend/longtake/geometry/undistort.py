"""From the footage's lenses to one ideal pinhole camera."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from longtake.formats.cameras import Lens, Pinhole
from longtake.geometry.lenses import camera_of, slopes_at
from longtake.geometry.result import Depth, Geometry, Views
from longtake.job.task import OnProgress, Task
from longtake.parallel import parallel_map
from longtake.video.images import read_image, write_image
from longtake.video.keyframes import image_path
from longtake.video.masks import read_mask, write_mask

_BLOCK = 4  # pixels
_SHORTEST = 0.25  # focal length, in long sides: a fisheye is cropped to 127 degrees, or its middle would be a speck


def shared_pinhole(lenses: list[Lens]) -> Pinhole:
    """The widest camera of the footage's size that sees nothing outside any of the lenses' pictures."""
    first = camera_of(lenses[0])
    centres = [(each.principal_point_x, each.principal_point_y) for each in map(camera_of, lenses)]
    width, height, (cx, cy) = first.width, first.height, np.median(centres, axis=0).tolist()
    if len(lenses) == 1 and first.is_undistorted():
        return Pinhole(width, height, first.focal_length_x, first.focal_length_y, cx, cy)
    along = np.linspace(0, 1, 65)
    edges = [np.column_stack(np.broadcast_arrays(*xy)) for end in (0, 1) for xy in ((along, end), (end, along))]
    border = np.concatenate(edges) * (width, height)
    rays = np.concatenate([_rays_through(lens, border) for lens in lenses])
    # At this focal length a ray falls on the new picture's edge; at any longer one, outside it.
    with np.errstate(divide="ignore"):
        on_edge = (np.where(rays > 0, (width - cx, height - cy), (cx, cy)) / np.abs(rays)).min(axis=1)
    focal = float(np.nanmax(on_edge, initial=min(first.mean_focal_length(), _SHORTEST * max(width, height))))
    return Pinhole(width, height, focal, focal, cx, cy)


def _rays_through(lens: Lens, pixels: np.ndarray) -> np.ndarray:
    """[N, 2] x / z and y / z; NaN where the lens looks sideways or back, or its formula has no answer."""
    rays = camera_of(lens).cam_from_img(pixels)
    misses = np.linalg.norm(camera_of(lens).img_from_cam(np.insert(rays, 2, 1, axis=1)) - pixels, axis=1)
    return np.where(misses[:, None] < 0.5, rays, np.nan)


def undistorted_depth(geometry: Geometry, pinhole: Pinhole) -> Depth:
    depth, views = geometry.depth, geometry.views
    slopes = slopes_at(geometry.lenses, views.lens[np.searchsorted(views.frame, depth.frame)], depth.pixel)
    return replace(depth, pixel=pinhole.project(np.insert(slopes, 2, 1, axis=1)))


def undistort_keyframes(
    task: Task, lenses: list[Lens], views: Views, pinhole: Pinhole, on_progress: OnProgress
) -> None:
    """Write the solved views' pictures and masks."""
    folder, size = task.job.folder("frames"), tuple(task.job.facts()["training_size"])

    @lru_cache(maxsize=4)
    def sources(lens: int) -> np.ndarray:
        return places_in_footage(lenses[lens], pinhole.resized(*size))

    def undistort(view: int) -> None:
        frame, places = views.frame[view], sources(views.lens[view])
        write_image(image_path(task.output, frame), resampled(read_image(image_path(folder, frame)), places))
        if (mask := read_mask(folder, frame, size)) is not None:
            write_mask(task.output, frame, resampled(mask, places))

    parallel_map(undistort, np.flatnonzero(views.solved).tolist(), on_progress)


def resampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places, np.empty(0), cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


def places_in_footage(lens: Lens, plate: Pinhole) -> np.ndarray:
    """[H, W, 2] where each of the plate's pixels lies in the lens's picture, reduced to the plate's size."""

    def places(pixels: np.ndarray) -> np.ndarray:
        rays = np.insert((pixels - (plate.cx, plate.cy)) / (plate.fx, plate.fy), 2, 1, axis=1)
        return camera_of(lens).img_from_cam(rays) * (plate.width, plate.height) / (lens.width, lens.height)

    return _at_every_pixel(places, plate.width, plate.height)


def places_in_plate(lens: Lens, plate: Pinhole) -> np.ndarray:
    """[H, W, 2] where each of the lens's pixels lies in the plate, or beyond its edge."""

    def places(pixels: np.ndarray) -> np.ndarray:
        return plate.project(np.insert(_rays_through(lens, pixels), 2, 1, axis=1))

    return np.nan_to_num(_at_every_pixel(places, lens.width, lens.height), nan=-max(plate.width, plate.height))


def _at_every_pixel(places: Callable[[np.ndarray], np.ndarray], width: int, height: int) -> np.ndarray:
    """[H, W, 2] counted from the first pixel's centre, as OpenCV does.

    `places` is worked out at the centres of blocks, with a ring of them beyond the edge, and interpolated.
    """
    centres = np.dstack(np.meshgrid(*(_BLOCK * np.arange(-0.5, side / _BLOCK + 1.5) for side in (width, height))))
    coarse = places(centres.reshape(-1, 2)).reshape(centres.shape) - 0.5
    fine = cv2.resize(coarse.astype(np.float32), None, fx=_BLOCK, fy=_BLOCK)
    return fine[_BLOCK : _BLOCK + height, _BLOCK : _BLOCK + width].copy()
