"""The tracked camera, its paths, and markers for what to know about it."""

import bpy
import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.formats.poses import quaternion_track

from .keys import Timing

_OPENCV_FROM_BLENDER = np.diag([1.0, -1.0, -1.0, 1.0])  # Blender's cameras look along -Z with Y up


def new(name: str) -> bpy.types.Camera:
    camera = bpy.data.cameras.new(name)
    camera.sensor_fit = "HORIZONTAL"
    camera.clip_start, camera.clip_end, camera.display_size = 0.05, 10_000, 0.4
    return camera


def animate(obj: bpy.types.Object, track: CameraTrack, timing: Timing) -> None:
    width, height, camera = track.pinhole.width, track.pinhole.height, obj.data
    fx, fy, cx, cy = track.intrinsics.T
    lens = {
        "lens": fx * camera.sensor_width / width,
        "shift_x": (width / 2 - cx) / width,
        "shift_y": (cy - height / 2) / width * fx / fy,
    }
    for data_path, values in lens.items():
        if np.ptp(values):
            timing.key(camera, data_path, values)
        else:
            setattr(camera, data_path, values[0])

    obj.rotation_mode = "QUATERNION"
    poses = track.world_from_camera @ _OPENCV_FROM_BLENDER
    timing.key(obj, "location", poses[:, :3, 3])
    timing.key(obj, "rotation_quaternion", quaternion_track(poses))


def path(name: str, poses: np.ndarray, timing: Timing) -> bpy.types.Curve:
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    for stretch in np.split(poses, timing.cuts):
        points = curve.splines.new("POLY").points
        points.add(len(stretch) - 1)
        points.foreach_set("co", stretch[:, :, 3].astype(np.float32).ravel())
    return curve


def dashed_path(name: str, poses: np.ndarray, timing: Timing) -> bpy.types.Mesh:
    """A dash from every other frame to the next."""
    mesh, starts = bpy.data.meshes.new(name), range(0, len(poses) - 1, 2)
    mesh.from_pydata(poses[:, :3, 3], [(row, row + 1) for row in starts if row + 1 not in timing.cuts], [])
    return mesh


def mark_timeline(scene: bpy.types.Scene, track: CameraTrack, timing: Timing) -> None:
    marks = [(row, f"Shot {track.shot[row] + 1}") for row in ([0, *timing.cuts] if timing.cuts else [])]
    changes = np.flatnonzero(np.diff(track.solved, prepend=True)).tolist()
    marks += [(row, "Solved" if track.solved[row] else "Estimated") for row in changes]
    there = {(marker.frame - timing.first, marker.name) for marker in scene.timeline_markers}
    for row, name in (mark for mark in marks if mark not in there):
        scene.timeline_markers.new(name, frame=timing.first + row)


def look_through(window: bpy.types.Window) -> None:
    for view in (area.spaces.active for area in window.screen.areas if area.type == "VIEW_3D"):
        view.region_3d.view_perspective = "CAMERA"
        if view.shading.type != "RENDERED":
            view.shading.type = "MATERIAL"  # solid shading lights splats, which makes them dark and grainy
