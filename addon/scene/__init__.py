"""From a job's published files to Blender's data."""

from collections.abc import Callable

import bpy

from longtake.job.folder import Job
from longtake.job.result import Result

from .camera import camera_object, mark_timeline, path_object
from .keys import key_every_frame
from .points import points_object
from .settings import match_footage
from .splats import HAS_NATIVE_SPLATS, splats_object


def open_result(job: Job, window: bpy.types.Window | None, warn: Callable[[str], None]) -> bpy.types.Scene:
    """A new scene, shown in `window`. A job that cannot be read raises before anything has been added."""
    result = Result.read(job)
    name, track, cuts = result.name, result.track, result.report["cuts"]
    camera, shots = camera_object(f"{name} Camera", track, cuts), range(len(result.points))
    scenery = [obj for shot in shots for obj in _shot_objects(result, shot)]
    if result.splats and not HAS_NATIVE_SPLATS:
        warn("Drawing splats needs Blender 5.3; here they are plain points that carry all their data.")

    collection, root = bpy.data.collections.new(name), bpy.data.objects.new(name, None)
    root["longtake_job"] = str(job.root)
    collection.objects.link(root)
    for child in (camera, path_object(f"{name} Path", track, cuts), *scenery):
        child.parent = root
        collection.objects.link(child)

    scene = bpy.data.scenes.new(name)
    scene.collection.children.link(collection)
    scene.camera = camera
    match_footage(scene, result)
    mark_timeline(scene, track, cuts)
    scene.view_layers[0].update()
    scene.view_layers[0].objects.active = scenery[0]
    if window:
        _show(window, scene)
    return scene


def _shot_objects(result: Result, shot: int) -> list[bpy.types.Object]:
    """First the one that renders. Shots stand in the same place, so each shows only during its own frames."""
    name, is_hidden = result.name + f" Shot {shot + 1}" * (len(result.points) > 1), result.track.shot != shot
    objects = [points_object(f"{name} Points", result.points[shot])]
    if result.splats:
        objects[0].hide_render = True
        objects.insert(0, splats_object(f"{name} Splats", result.splats[shot], result.blend))
    if is_hidden.any():
        key_every_frame(objects[0], "hide_render", is_hidden, [])
        for obj in objects:
            key_every_frame(obj, "hide_viewport", is_hidden, [])
    return objects


def _show(window: bpy.types.Window, scene: bpy.types.Scene) -> None:
    window.scene = scene
    for view in (area.spaces.active for area in window.screen.areas if area.type == "VIEW_3D"):
        view.region_3d.view_perspective = "CAMERA"
        view.shading.type = "MATERIAL"  # solid shading lights splats, which makes them dark and grainy
