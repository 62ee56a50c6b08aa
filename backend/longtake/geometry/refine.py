"""The refine stage: adjust any engine's result, level it, and undistort the keyframes once."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.geometry.adjust import bundle_adjust
from longtake.geometry.interpolate import poses_at
from longtake.geometry.level import level
from longtake.geometry.parallel import parallel_map
from longtake.geometry.prior.carry import adjust_prior
from longtake.geometry.prior.fuse import with_dense_depth
from longtake.geometry.result import DEPTH, Geometry
from longtake.geometry.stage import warn_of_unsolved
from longtake.geometry.undistort import Undistorter, shared_pinhole
from longtake.job import arrays
from longtake.job.folder import POINTS
from longtake.job.task import Facts, Task
from longtake.video.images import read_image, write_image
from longtake.video.keyframes import Keyframes, image_path


def run(task: Task) -> Facts:
    keyframes = Keyframes.read(task.job.folder("frames"))
    geometry, size = level(_adjusted(task, keyframes)), tuple(task.job.facts()["training_size"])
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
    return {"points": len(geometry.points), "keyframes_solved": len(views.frame)}


def _adjusted(task: Task, keyframes: Keyframes) -> Geometry:
    folder, earlier = task.job.folder("geometry"), task.job.facts()
    start = Geometry.read(folder)
    adjusts = task.recipe.refine.bundle_adjust and earlier["engine"] != "colmap"  # supplied cameras are final
    pixel = max(keyframes.width, keyframes.height) / min(max(earlier["training_size"]), task.recipe.geometry.long_side)
    task.begin("Adjusting cameras and points", 0, 0.5)
    if earlier["engine"] != "loger":
        return bundle_adjust(start, pixel) if adjusts else start
    geometry, scales = adjust_prior(start, folder, pixel) if adjusts else (start, np.ones(len(start.views.frame)))
    warn_of_unsolved(task, keyframes, set(start.views.frame.tolist()) - set(geometry.views.frame.tolist()))
    return with_dense_depth(geometry, scales, task.job, task.begin("Fusing points", 0.5, 0.7))
