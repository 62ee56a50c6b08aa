"""The refine stage: adjust any engine's result, level it, and undistort the keyframes once."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.geometry.adjust import bundle_adjust
from longtake.geometry.interpolate import poses_at
from longtake.geometry.level import level
from longtake.geometry.parallel import parallel_map
from longtake.geometry.result import DEPTH, Geometry
from longtake.geometry.undistort import Undistorter, shared_pinhole
from longtake.job import arrays
from longtake.job.folder import POINTS
from longtake.job.task import Facts, Task
from longtake.video.images import read_image, write_image
from longtake.video.keyframes import Keyframes, image_path


def run(task: Task) -> Facts:
    keyframes = Keyframes.read(task.job.folder("frames"))
    geometry = Geometry.read(task.job.folder("geometry"))
    earlier = task.job.facts()
    size = tuple(earlier["training_size"])
    if task.recipe.refine.bundle_adjust and earlier["engine"] != "colmap":  # supplied cameras are final
        task.begin("Adjusting cameras and points", 0, 0.7)
        solved_side = min(max(size), task.recipe.geometry.long_side)
        geometry = bundle_adjust(geometry, max(keyframes.width, keyframes.height) / solved_side)
    geometry = level(geometry)
    views, depth, pinhole = geometry.views, geometry.depth, shared_pinhole(geometry.lenses)
    pixels = depth.pixel.copy()

    @lru_cache(maxsize=4)
    def undistorter(lens: int) -> Undistorter:
        return Undistorter(geometry.lenses[lens], pinhole, size)

    def undistort(view: int) -> None:
        frame, lens = views.frame[view], undistorter(views.lens[view])
        image = read_image(image_path(task.job.folder("frames"), frame))
        write_image(image_path(task.output, frame), lens.image(image))
        pixels[depth.rows(frame)] = lens.pixels(depth.pixel[depth.rows(frame)])

    parallel_map(undistort, range(len(views.frame)), task.begin("Undistorting keyframes", 0.7, 1))
    arrays.save(task.output / DEPTH, replace(depth, pixel=pixels))
    geometry.points.write(task.output / POINTS)
    times = np.array(keyframes.times)
    solved = np.isin(np.arange(len(times)), views.frame)
    poses = poses_at(times, times[solved], views.world_from_camera)
    CameraTrack(pinhole, geometry.lenses, keyframes.frame_rate, times, solved, poses, poses).write(task.output)
    return {"points": len(geometry.points)}
