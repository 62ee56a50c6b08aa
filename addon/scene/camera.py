"""The tracked camera, and its path as a curve."""

import bpy
import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.formats.poses import quaternion_track

FIRST_FRAME = 1  # Blender numbers a movie's frames from 1, where the job's indices start at 0

_OPENCV_FROM_BLENDER = np.diag([1.0, -1.0, -1.0, 1.0])  # Blender's cameras look along -Z with Y up
_LINEAR = 1  # a keyframe's interpolation


def camera_object(name: str, track: CameraTrack) -> bpy.types.Object:
    pinhole, camera = track.pinhole, bpy.data.cameras.new(name)
    camera.sensor_fit = "HORIZONTAL"
    camera.lens = pinhole.fx * camera.sensor_width / pinhole.width
    camera.shift_x = (pinhole.width / 2 - pinhole.cx) / pinhole.width
    camera.shift_y = (pinhole.cy - pinhole.height / 2) / pinhole.width * pinhole.fx / pinhole.fy
    camera.clip_start, camera.clip_end, camera.display_size = 0.05, 10_000, 0.4

    obj = bpy.data.objects.new(name, camera)
    obj.rotation_mode = "QUATERNION"
    obj.animation_data_create().action = bpy.data.actions.new(name)
    poses = track.world_from_camera @ _OPENCV_FROM_BLENDER
    _key_every_frame(obj, "location", poses[:, :3, 3])
    _key_every_frame(obj, "rotation_quaternion", quaternion_track(poses))
    return obj


def _key_every_frame(obj: bpy.types.Object, data_path: str, values: np.ndarray) -> None:
    """`values` [F, components]"""
    action, frames = obj.animation_data.action, FIRST_FRAME + np.arange(len(values))
    setattr(obj, data_path, values[0])
    for index, component in enumerate(values.T):
        if bpy.app.version < (4, 4):
            curve = action.fcurves.new(data_path, index=index)
        else:
            curve = action.fcurve_ensure_for_datablock(obj, data_path, index=index)
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", np.column_stack([frames, component]).astype(np.float32).ravel())
        curve.keyframe_points.foreach_set("interpolation", [_LINEAR] * len(frames))
        curve.update()


def path_object(name: str, track: CameraTrack) -> bpy.types.Object:
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    points = curve.splines.new("POLY").points
    points.add(len(track.times) - 1)
    points.foreach_set("co", track.world_from_camera[:, :, 3].astype(np.float32).ravel())
    return bpy.data.objects.new(name, curve)
