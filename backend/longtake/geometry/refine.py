"""The refine stage: adjust any engine's result, level it, and solve every frame."""

from dataclasses import replace

import numpy as np

from longtake.formats.cameras import Lens
from longtake.geometry.adjust import adjust_finely
from longtake.geometry.breathing import with_breathing
from longtake.geometry.level import level, planes_of_edges
from longtake.geometry.matches import feature_pixel
from longtake.geometry.prior.carry import adjust_prior
from longtake.geometry.prior.fuse import with_dense_depth
from longtake.geometry.result import DEPTH, Geometry, Views, write_cameras
from longtake.geometry.sfm import no_path
from longtake.geometry.track import camera_track, warn_of
from longtake.geometry.undistort import shared_pinhole, undistorted_depth
from longtake.job import arrays
from longtake.job.folder import points_file
from longtake.job.task import Facts, Task
from longtake.parallel import parallel_map
from longtake.video.images import read_image
from longtake.video.keyframes import Keyframes, image_path

_PLUMBED = 8  # keyframes of each shot in which upright edges are sought


def run(task: Task) -> Facts:
    keyframes = Keyframes.read(task.job.folder("frames"))
    geometry, scale_rules = _levelled(task, _adjusted(task, keyframes))
    pinhole, views = shared_pinhole(geometry.lenses), geometry.views
    track = camera_track(task, keyframes, geometry, pinhole)
    track.write(task.output)
    arrays.save(task.output / DEPTH, undistorted_depth(geometry, pinhole))
    write_cameras(task.output, geometry.lenses, views)
    warn_of(task, keyframes, track)
    return {
        "points": len(geometry.points),
        "keyframes_solved": int(views.solved.sum()),
        "frames_solved": int(track.solved.sum()),
        "shots": len(scale_rules),
        "scale": scale_rules,
        "adjusted": task.recipe.refine.bundle_adjust and task.job.facts()["engine"] != "colmap",
    }


def _adjusted(task: Task, keyframes: Keyframes) -> Geometry:
    folder, engine, adjusts = task.job.folder("geometry"), task.job.facts()["engine"], task.recipe.refine.bundle_adjust
    start, pixel = Geometry.read(folder), feature_pixel(task, keyframes)
    task.begin("Adjusting cameras and points", 0, 0.5)
    if engine == "loger":
        geometry, scales = adjust_prior(start, folder, pixel) if adjusts else (start, np.ones(len(start.views)))
        return with_dense_depth(geometry, scales, task.job, task.begin("Fusing points", 0.5, 0.8))
    if engine == "colmap":  # supplied cameras are final
        return start
    geometry = with_breathing(start, adjust_finely(start, pixel), pixel) if adjusts else start
    if not geometry.views.solved.any():
        raise no_path(task)
    return geometry


def _levelled(task: Task, geometry: Geometry) -> tuple[Geometry, list[str]]:
    """Also writes each shot's points. A shot in which nothing is solved is no shot: it rests in the one before."""
    views, depth, shot_of_point, rules = geometry.views, geometry.depth, geometry.shot_of_points(), []
    poses, positions, shots = views.world_from_camera.copy(), geometry.points.positions.copy(), 0 * views.shot - 1
    depths, shot_of_sample = depth.depth.copy(), views.shot[np.searchsorted(views.frame, depth.frame)]
    for number, shot in enumerate(np.unique(views.shot[views.solved])):
        own, is_own = views[np.flatnonzero(views.solved & (views.shot == shot))], shot_of_point == shot
        points = geometry.points[is_own]
        levelling = level(own.world_from_camera, points, _edges(task, geometry.lenses, own))
        change, rows = levelling.new_from_old, views.shot == shot
        poses[rows], shots[rows], positions[is_own] = change.poses(poses[rows]), number, change.points(points.positions)
        depths[shot_of_sample == shot] *= change.scale
        replace(points, positions=positions[is_own]).write(task.output / points_file(number))
        rules.append(levelling.scale_rule)
    views = replace(views, world_from_camera=poses, shot=shots)[np.flatnonzero(shots >= 0)]
    return replace(geometry, views=views, depth=replace(depth, depth=depths)), rules


def _edges(task: Task, lenses: list[Lens], views: Views) -> np.ndarray:
    def planes(view: int) -> np.ndarray:
        image = read_image(image_path(task.job.folder("frames"), views.frame[view]))
        return planes_of_edges(image, lenses[views.lens[view]], views.world_from_camera[view])

    return np.concatenate(parallel_map(planes, range(0, len(views), -(-len(views) // _PLUMBED))))
