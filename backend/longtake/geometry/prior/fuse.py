"""From depth maps to a point cloud and depth samples, one keyframe at a time."""

from dataclasses import replace

import numpy as np

from longtake.formats.points import Points
from longtake.formats.poses import transform
from longtake.geometry.groups import group_by_size, sums
from longtake.geometry.lenses import camera_of
from longtake.geometry.prior.maps import DepthMap, pixel_centres
from longtake.geometry.result import Depth, Geometry, Tracks
from longtake.job.errors import LongtakeError
from longtake.job.folder import Job
from longtake.job.task import OnProgress, counted
from longtake.video.images import read_image, resized
from longtake.video.keyframes import image_path

_CELL = 1.5  # pixels of a depth map, as seen from the camera that saw the point
_MOST_POINTS = 3_000_000
_SAMPLES = np.s_[1::3, 1::3]  # of a depth map, for the depth loss


class Cloud:
    """Merges points as they arrive, so its size follows the surfaces seen and not the frames, up to `most`."""

    def __init__(self, most: int = _MOST_POINTS) -> None:
        self._most, self._coarseness = most, 1.0
        self._merged = np.zeros((0, 9))  # position, colour, cell size and 1, all times confidence; and a count
        self._waiting: list[np.ndarray] = []

    def add(self, positions: np.ndarray, colors: np.ndarray, sizes: np.ndarray, confidence: np.ndarray) -> None:
        ones = np.ones(len(positions))
        weighted = np.column_stack([positions, colors, sizes, ones]) * confidence[:, None]
        self._waiting.append(np.column_stack([weighted, ones]))
        if sum(map(len, self._waiting)) > max(len(self._merged), self._most / 10):
            self._merge()

    def points(self) -> Points:
        self._merge()
        weights, counts = self._merged[:, 7:].T
        means = self._merged[:, :6] / weights[:, None]
        return Points(means[:, :3], means[:, 3:].round().astype(np.uint8), weights / counts)

    def _merge(self) -> None:
        rows, self._waiting = np.concatenate([self._merged, *self._waiting]), []
        while True:
            positions, sizes = rows[:, :3] / rows[:, 7:8], rows[:, 6] / rows[:, 7]
            rows = self._merged = sums(group_by_size(positions, sizes * self._coarseness), rows)
            if len(rows) <= self._most:
                break
            self._coarseness *= 1.25


def with_dense_depth(geometry: Geometry, scales: np.ndarray, job: Job, on_progress: OnProgress) -> Geometry:
    """`geometry` with the points and depth of its views' maps, each at its scale."""
    views, camera, cloud, samples = geometry.views, camera_of(geometry.lenses[0]), Cloud(), []
    shape = DepthMap.read(job.folder("geometry"), views.frame[0]).depth.shape
    pixels = pixel_centres(shape, (camera.width, camera.height))
    rays = np.dstack([camera.cam_from_img(pixels.reshape(-1, 2)).reshape(pixels.shape), np.ones(shape)])
    cell = _CELL * camera.width / shape[1] / camera.mean_focal_length()  # at a depth of 1
    is_sample = np.zeros(shape, bool)
    is_sample[_SAMPLES] = True
    for view, frame in counted(enumerate(views.frame), len(views.frame), on_progress):
        found = DepthMap.read(job.folder("geometry"), frame)
        depth, confidence = found.depth * np.float32(scales[view]), found.confidence.astype(np.float32)
        kept = (confidence > 0) & np.isfinite(rays[..., 0])
        colors = resized(read_image(image_path(job.folder("frames"), frame)), (shape[1], shape[0]))
        positions = transform(views.world_from_camera[view], rays[kept] * depth[kept, None])
        cloud.add(positions, colors[kept], cell * depth[kept], confidence[kept])
        kept &= is_sample
        frames = np.full(kept.sum(), frame, np.int32)
        samples.append((frames, pixels[kept].astype(np.float32), depth[kept], confidence[kept]))
    if len(points := cloud.points()) < 16:
        raise LongtakeError("LoGeR found no depth that it is sure of; use --geometry sfm.")
    return replace(
        geometry, tracks=Tracks.none(), points=points, depth=Depth(*map(np.concatenate, zip(*samples, strict=True)))
    )
