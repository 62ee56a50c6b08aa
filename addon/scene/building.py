"""Making a take from a result, and bringing it up to date as its job goes on."""

from contextlib import suppress

import bpy
import numpy as np
from bpy.types import Scene, Window

from longtake.formats.splats import Splats
from longtake.formats.transform import transformed
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.result import Result

from ..nodes import display, materials
from ..nodes.splat import IS_NATIVE
from ..nodes.stack import Layer, layers
from ..take import BAKED, BLEND, FOOTAGE, JOB, Take, own_from_job, place_of
from . import camera, floaters, points, splats, viewport
from .keys import Timing
from .settings import start_scene


def open_result(job: Job, window: Window | None, into: Scene | None = None) -> Take:
    """In a new scene, shown in `window`, unless it goes `into` one. A job that cannot be read adds nothing."""
    result = Result.read(job)
    take = new_take(job, result, window, into)
    show_splats(take, result)
    return take


def new_take(job: Job, result: Result, window: Window | None, into: Scene | None) -> Take:
    """With all but the splats."""
    scene = into or bpy.data.scenes.new(result.name)
    collection, root = bpy.data.collections.new(result.name), bpy.data.objects.new(result.name, None)
    scene.collection.children.link(collection)
    collection.objects.link(root)
    root[JOB], root[FOOTAGE] = str(job.root), result.report["input"]
    with suppress(InputError):  # the published files are enough
        root[FOOTAGE] = str(job.request()[0])
    root.id_properties_ui(JOB).update(subtype="DIR_PATH", description="Where the work is kept")
    root.id_properties_ui(FOOTAGE).update(subtype="FILE_PATH", description="What the job was made from")
    show_solve(take := Take(root), result)
    if not into:
        start_scene(scene, take)
        scene.view_layers[0].update()
        scene.view_layers[0].objects.active = root
        if window:
            window.scene = scene
            camera.look_through(window)
    return take


def show_solve(take: Take, result: Result) -> None:
    """The camera, its paths and the points."""
    track, timing, name = result.track, Timing.of(result.track, result.report), take.root.name
    take.remember(result.report, track)
    camera.animate(take.part("camera") or take.put("camera", camera.new(f"{name} Camera")), track, timing)
    take.put("path", camera.path(f"{name} Path", track.world_from_camera, timing))
    if not np.array_equal(track.uncorrected, track.world_from_camera):
        take.put("uncorrected", camera.dashed_path(f"{name} Path Uncorrected", track.uncorrected, timing))
    for shot, cloud in enumerate(result.points):
        is_new = not take.part("points", shot)
        obj = take.put("points", points.cloud(f"{part_name(take, shot)} Points", cloud), shot)
        if is_new:
            points.dress(obj)
            timing.show_during(obj, track.shot == shot)


def show_splats(take: Take, result: Result) -> None:
    """Those of the result, in place of any that the take has."""
    wanted = {(shot, block) for shot, paths in enumerate(result.splats) for block in range(len(paths))}
    bpy.data.batch_remove([obj for obj in take.parts("splats") if place_of(obj) not in wanted])
    for shot, paths in enumerate(result.splats):
        for block, path in enumerate(paths):
            show_block(take, Splats.read(path), result.blend, shot, block)
        blocks = take.parts("splats", shot=shot)
        for obj in blocks if len(paths) > 1 else ():
            obj.name = obj.data.name = f"{part_name(take, shot)} Splats {place_of(obj)[1] + 1}"
        viewport.lighten(blocks)
        if layers(blocks, "floaters"):
            floaters.measure(blocks)


def show_block(take: Take, block_splats: Splats, blend: str, shot: int, block: int) -> None:
    """`block_splats` are in the job's world. A new block gets its shot's edits."""
    old, others = take.part("splats", shot, block), take.parts("splats", "points", shot=shot)
    if old and BAKED in old:
        block_splats = transformed(block_splats, np.array(own_from_job(old)))
    obj = take.put("splats", splats.cloud(f"{part_name(take, shot)} Splats", block_splats, blend), shot, block)
    if old:
        return
    obj[BLEND] = blend
    for layer in layers(others):
        if layer.kind not in points.ONLY_LAYERS:
            layer.put_on([obj])
    if not IS_NATIVE and not layers([obj], "cards"):
        Layer.new(display.cards(), Material=materials.for_cards(blend)).put_on([obj])
    track = take.track
    (timing := Timing.of(track, take.report)).show_during(obj, track.shot == shot)
    if len(take.parts("splats", shot=shot)) == 1 and (cloud := take.part("points", shot)):
        points.give_way(cloud, timing)


def part_name(take: Take, shot: int) -> str:
    return take.root.name + f" Shot {shot + 1}" * (take.report["shots"] > 1)
