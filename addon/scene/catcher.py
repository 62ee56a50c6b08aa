"""The proxy mesh as a shadow catcher: CG stands on it, is lit by the splats, and renders over the footage."""

from math import radians
from pathlib import Path

import bpy
from bpy.types import Object, Scene

from ..take import Take, own_from_job, shot_of
from .building import part_name
from .keys import Timing

_SUN_ANGLES, _SUN_WIDTH, _SUN_STRENGTH = (radians(35), 0, radians(40)), radians(8), 2.0


def put_proxy(take: Take, block: Object, path: Path) -> None:
    """The mesh in `path` is in the job's world, and will stand where `block` does."""
    shot, track = shot_of(block), take.track
    proxy = take.put("proxy", _read_mesh(path, f"{part_name(take, shot)} Proxy"), shot)
    proxy.matrix_parent_inverse = take.root.matrix_world.inverted_safe() @ block.matrix_world @ own_from_job(block)
    proxy.is_shadow_catcher, proxy.display_type = True, "WIRE"
    # It only catches: the splats already hold the scene's own light and shade.
    proxy.visible_diffuse = proxy.visible_glossy = proxy.visible_transmission = proxy.visible_shadow = False
    Timing.of(track, take.report).show_during(proxy, track.shot == shot)


def _read_mesh(path: Path, name: str) -> bpy.types.Mesh:
    selected, active = bpy.context.selected_objects, bpy.context.view_layer.objects.active
    bpy.ops.wm.ply_import(filepath=str(path))
    imported = bpy.context.view_layer.objects.active
    mesh = imported.data
    bpy.data.objects.remove(imported)
    bpy.context.view_layer.objects.active = active
    for obj in selected:
        obj.select_set(True)
    mesh.name = name
    mesh.shade_smooth()
    return mesh


def set_compositing(scene: Scene, take: Take, is_on: bool) -> None:
    """On, the camera sees CG and its shadows alone. Off, it sees the splats."""
    scene.render.film_transparent = is_on
    for proxy in take.parts("proxy"):
        proxy.visible_camera = is_on
    for obj in take.parts("splats"):
        obj.visible_camera = obj.visible_shadow = not is_on
        obj.is_shadow_catcher = is_on  # so that their light counts as the real scene's
    if is_on:
        scene.render.engine = "CYCLES"  # EEVEE has no shadow catchers
    if is_on and not any(obj.type == "LIGHT" for obj in scene.objects):
        sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
        sun.rotation_euler, sun.data.angle, sun.data.energy = _SUN_ANGLES, _SUN_WIDTH, _SUN_STRENGTH
        scene.collection.objects.link(sun)
