"""From a job's published files to Blender's data."""

from collections.abc import Callable

import bpy

from longtake.job.folder import Job
from longtake.job.result import Result

from .camera import camera_object, path_object
from .points import points_object
from .settings import match_footage
from .splats import HAS_NATIVE_SPLATS, splats_object


def open_result(job: Job, window: bpy.types.Window | None, warn: Callable[[str], None]) -> bpy.types.Scene:
    """A new scene, shown in `window`. A job that cannot be read raises before anything has been added."""
    result = Result.read(job)
    name = result.name
    camera, points = camera_object(f"{name} Camera", result.track), points_object(f"{name} Points", result.points)
    splats = [splats_object(f"{name} Splats", each, result.blend) for each in result.splats]
    points.hide_render = bool(splats)
    if splats and not HAS_NATIVE_SPLATS:
        warn("Drawing splats needs Blender 5.3; here they are plain points that carry all their data.")

    collection, root = bpy.data.collections.new(name), bpy.data.objects.new(name, None)
    root["longtake_job"] = str(job.root)
    collection.objects.link(root)
    for child in (camera, path_object(f"{name} Path", result.track), points, *splats):
        child.parent = root
        collection.objects.link(child)

    scene = bpy.data.scenes.new(name)
    scene.collection.children.link(collection)
    scene.camera = camera
    match_footage(scene, result)
    scene.view_layers[0].update()
    scene.view_layers[0].objects.active = splats[0] if splats else points
    if window:
        _show(window, scene)
    return scene


def _show(window: bpy.types.Window, scene: bpy.types.Scene) -> None:
    window.scene = scene
    for view in (area.spaces.active for area in window.screen.areas if area.type == "VIEW_3D"):
        view.region_3d.view_perspective = "CAMERA"
        view.shading.type = "MATERIAL"  # solid shading lights splats, which makes them dark and grainy
