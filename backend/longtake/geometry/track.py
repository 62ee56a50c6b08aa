"""The camera as it is delivered: every frame's pose and lens, and what to warn of."""

from dataclasses import astuple, replace

import numpy as np

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.geometry.between import solve_frames
from longtake.geometry.breathing import reference_lens
from longtake.geometry.interpolate import values_at
from longtake.geometry.matches import feature_pixel
from longtake.geometry.result import Geometry
from longtake.geometry.undistort import shared_pinhole
from longtake.job import arrays
from longtake.job.task import Task
from longtake.video.keyframes import Keyframes
from longtake.video.trails import TRAILS, Trails

_ZOOMED = 1.15  # more than focusing can account for


def camera_track(task: Task, keyframes: Keyframes, geometry: Geometry, pinhole: Pinhole) -> CameraTrack:
    lenses, views, times, facts = geometry.lenses, geometry.views, np.array(keyframes.times), task.job.facts()
    trails, on_progress = (
        arrays.load(task.job.folder("frames") / TRAILS, Trails),
        task.begin("Solving every frame", 0.8, 1),
    )
    path = solve_frames(lenses, views, trails, times, facts["cuts"], feature_pixel(task, keyframes), on_progress)
    intrinsics = np.tile(astuple(pinhole)[2:], (len(times), 1))
    if len(lenses) > 1 and facts["engine"] == "sfm":
        lenses = [reference_lens(lenses)]
        crop = shared_pinhole(lenses).fx / lenses[0].params[0]
        intrinsics = path.lens_params[:, [0, 0, 1, 2]] * (crop, crop, 1, 1)
    shot = values_at(times, facts["cuts"], views.frame, views.shot[:, None])[:, 0].round().astype(int)
    is_keyframe, poses = np.isin(np.arange(len(times)), views.frame[views.solved]), path.world_from_camera
    columns = times, shot, path.solved, is_keyframe, intrinsics, np.zeros((len(times), 3)), poses, poses
    return CameraTrack(pinhole, lenses, keyframes.frame_rate, *columns, task.recipe.frames.start)


def warn_of(task: Task, keyframes: Keyframes, track: CameraTrack) -> None:
    every = replace(keyframes, indices=list(range(len(track.times))))
    if estimated := set(np.flatnonzero(~track.solved).tolist()):
        task.warn(
            f"{len(estimated)} of {len(track.times)} frames could not be solved ({every.time_spans(estimated)}): "
            "the camera is estimated there, and they are left out of training."
        )
    focals = track.intrinsics[:, 0]
    if focals.max() > _ZOOMED * focals.min():
        longer = set(np.flatnonzero(focals > np.sqrt(focals.max() * focals.min())).tolist())
        task.warn(
            f"The lens zooms in by {focals.max() / focals.min():.1f} times ({every.time_spans(longer)}), "
            "so every picture is cropped to match; keep to one focal length, and walk instead."
        )
    if changes := np.flatnonzero(np.diff(track.shot)).tolist():
        when = ", ".join(f"{track.times[frame + 1]:.1f} s" for frame in changes[:5]) + ", and more" * (len(changes) > 5)
        task.warn(
            f"The footage cuts at {when}, and the shots share no scenery: "
            f"each of the {track.shot.max() + 1} has its own points and splats."
        )
