"""The tracked camera, its path as a curve, and markers for what to know about it."""

import bpy
import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.formats.poses import quaternion_track

from .keys import FIRST_FRAME, key_every_frame

_OPENCV_FROM_BLENDER = np.diag([1.0, -1.0, -1.0, 1.0])  # Blender's cameras look along -Z with Y up


def camera_object(name: str, track: CameraTrack, cuts: list[int]) -> bpy.types.Object:
    width, height, camera = track.pinhole.width, track.pinhole.height, bpy.data.cameras.new(name)
    camera.sensor_fit = "HORIZONTAL"
    camera.clip_start, camera.clip_end, camera.display_size = 0.05, 10_000, 0.4
    fx, fy, cx, cy = track.intrinsics.T
    lens = {
        "lens": fx * camera.sensor_width / width,
        "shift_x": (width / 2 - cx) / width,
        "shift_y": (cy - height / 2) / width * fx / fy,
    }
    for data_path, values in lens.items():
        if np.ptp(values):
            key_every_frame(camera, data_path, values, cuts)
        else:
            setattr(camera, data_path, values[0])

    obj = bpy.data.objects.new(name, camera)
    obj.rotation_mode = "QUATERNION"
    poses = track.world_from_camera @ _OPENCV_FROM_BLENDER
    key_every_frame(obj, "location", poses[:, :3, 3], cuts)
    key_every_frame(obj, "rotation_quaternion", quaternion_track(poses), cuts)
    return obj


def path_object(name: str, track: CameraTrack, cuts: list[int]) -> bpy.types.Object:
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    for poses in np.split(track.world_from_camera, cuts):
        points = curve.splines.new("POLY").points
        points.add(len(poses) - 1)
        points.foreach_set("co", poses[:, :, 3].astype(np.float32).ravel())
    return bpy.data.objects.new(name, curve)


def mark_timeline(scene: bpy.types.Scene, track: CameraTrack, cuts: list[int]) -> None:
    for frame in [0, *cuts] if cuts else []:
        scene.timeline_markers.new(f"Shot {track.shot[frame] + 1}", frame=FIRST_FRAME + frame)
    for frame in np.flatnonzero(np.diff(track.solved, prepend=True)).tolist():
        scene.timeline_markers.new("Solved" if track.solved[frame] else "Estimated", frame=FIRST_FRAME + frame)
