"""From a job's published files to Blender's data."""

from collections.abc import Callable

import bpy

from longtake.formats.splats import Splats
from longtake.job.folder import Job
from longtake.job.result import Result

from .camera import camera_object, mark_timeline, path_object
from .keys import key_every_frame
from .points import points_object
from .settings import match_footage
from .splats import HAS_NATIVE_SPLATS, splats_object
from .viewport import lighten, sample_sizes


def open_result(job: Job, window: bpy.types.Window | None, warn: Callable[[str], None]) -> bpy.types.Scene:
    """A new scene, shown in `window`. A job that cannot be read raises before anything has been added."""
    result = Result.read(job)
    name, track, cuts = result.name, result.track, result.report["cuts"]
    camera, shots = camera_object(f"{name} Camera", track, cuts), range(len(result.points))
    scenery = [obj for shot in shots for obj in _shot_objects(result, shot)]
    if any(result.splats) and not HAS_NATIVE_SPLATS:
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
    """First those that render. Shots stand in the same place, so each shows only during its own frames."""
    name, is_hidden = result.name + f" Shot {shot + 1}" * (len(result.points) > 1), result.track.shot != shot
    points, blocks = points_object(f"{name} Points", result.points[shot]), _block_objects(result, shot, name)
    points.hide_render = bool(blocks)
    if is_hidden.any():
        for obj in blocks or [points]:
            key_every_frame(obj, "hide_render", is_hidden, [])
        for obj in (*blocks, points):
            key_every_frame(obj, "hide_viewport", is_hidden, [])
    return [*blocks, points]


def _block_objects(result: Result, shot: int, name: str) -> list[bpy.types.Object]:
    paths, objects, sizes = result.splats[shot], [], []
    for number, splats in enumerate(map(Splats.read, paths), 1):
        objects.append(splats_object(f"{name} Splats" + f" {number}" * (len(paths) > 1), splats, result.blend))
        objects[-1]["longtake_shot"] = objects[0].name
        sizes.append(sample_sizes(splats.log_scales))
    lighten(objects, sizes)
    return objects


def _show(window: bpy.types.Window, scene: bpy.types.Scene) -> None:
    window.scene = scene
    for view in (area.spaces.active for area in window.screen.areas if area.type == "VIEW_3D"):
        view.region_3d.view_perspective = "CAMERA"
        view.shading.type = "MATERIAL"  # solid shading lights splats, which makes them dark and grainy
