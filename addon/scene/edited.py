"""A take as the artist has left it, written out for other programs and for the backend."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from longtake.formats.cameras import CameraTrack
from longtake.formats.points import Points
from longtake.formats.poses import transform
from longtake.formats.splats import Splats, write_chunks
from longtake.formats.transform import even_scale, moved_chunks
from longtake.job.errors import InputError
from longtake.job.folder import REPORT, check_outside_jobs, points_file, replacing, splats_files, write_json

from ..nodes.splat import BASE
from ..nodes.stack import FOR_SHOW, kind_in
from ..take import BLEND, Take, own_from_job, shot_of
from . import attributes, points, splats

Space = Callable[[Object], Matrix]  # from an object's own coordinates


def in_world(obj: Object) -> Matrix:
    return obj.matrix_world


def in_job(obj: Object) -> Matrix:
    return own_from_job(obj).inverted()


def chosen_splats(context: Context) -> list[Object]:
    """The selected splats; or else all the blocks of the shot that shows, or the scene's only splats."""
    candidates = [obj for obj in context.view_layer.objects if BASE in getattr(obj.data, "attributes", ())]
    take = Take.of(context)
    chosen = [obj for obj in candidates if obj.select_get()] or (take and take.parts("splats", shot=take.shot))
    if not chosen and len(candidates) != 1:
        raise InputError("Select the splats to export." if candidates else "This scene has no splats.")
    return chosen or candidates


@contextmanager
def evaluated(objects: Sequence[Object], without: Collection[str] = ()) -> Iterator[list[attributes.Cloud]]:
    """Their data as a render has it, even if they are hidden, but not yet dressed for show."""
    if any(obj.mode != "OBJECT" for obj in objects):
        raise InputError("Leave Edit Mode first.")
    shown, copies = bpy.context.scene, [obj.copy() for obj in objects]
    apart = bpy.data.scenes.new("Longtake")  # or the viewport's geometry would be made again
    try:
        apart.frame_current, apart.camera = shown.frame_current, shown.camera
        apart.render.fps, apart.render.fps_base = shown.render.fps, shown.render.fps_base
        for copy in copies:
            copy.animation_data_clear()
            copy.hide_viewport = False
            for modifier in copy.modifiers:
                modifier.show_viewport = modifier.show_render and kind_in(modifier) not in (*FOR_SHOW, *without)
            apart.collection.objects.link(copy)
        with bpy.context.temp_override(scene=apart, view_layer=apart.view_layers[0]):
            depsgraph = bpy.context.evaluated_depsgraph_get()
        yield [copy.evaluated_get(depsgraph).data for copy in copies]
    finally:
        bpy.data.batch_remove([*copies, apart])


def write_splats(path: Path, objects: Sequence[Object], space: Space, without: Collection[str] = ()) -> int:
    """As one file. Returns how many are left; any that a modifier has broken are not."""
    with evaluated(objects, without) as clouds:
        left = [(obj, data) for obj, data in zip(objects, clouds, strict=True) if attributes.count(data)]
        if len({(obj.get(BLEND), len(splats.higher_in(data))) for obj, data in left}) > 1:
            raise InputError("These splats differ in their blending or harmonics, so they cannot share a file.")
        placed = (each for obj, data in left for each in moved_chunks(splats.read(data), np.array(space(obj))))
        chunks = map(Splats.without_broken, placed) if left else [Splats.none()]
        return write_chunks(path, sum(attributes.count(data) for _, data in left), chunks)


def export_ply(path: Path, objects: Sequence[Object]) -> None:
    check_outside_jobs(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        if not write_splats(temporary, objects, in_world):
            raise InputError("No splats are left to export.")


def write_shot(folder: Path, take: Take, blocks: Sequence[Object], space: Space) -> None:
    """A result with only these splats, and their shot's cameras."""
    report, shot, to_space = take.report, shot_of(blocks[0]), np.array(space(blocks[0]) @ own_from_job(blocks[0]))
    files = splats_files(0, len(blocks), blocks[0][BLEND])
    if not sum(write_splats(folder / name, [obj], space) for name, obj in zip(files, blocks, strict=True)):
        raise InputError("No splats are left.")
    _points(take, shot, to_space, without=("crop_box", "crop_sphere", "confidence")).write(folder / points_file(0))
    _moved(take.track.of_shot(shot), to_space).write(folder)
    write_json(folder / REPORT, report | {"shots": 1, "cuts": [], "splat_files": files, "blocks": [len(files)]})


def write_solve(folder: Path, take: Take) -> None:
    """A result without splats, in Blender's world."""
    camera = take.part("camera")
    world_from_job = np.array(camera.parent.matrix_world @ camera.matrix_parent_inverse if camera else Matrix())
    for shot in range(take.report["shots"]):
        _points(take, shot, world_from_job).write(folder / points_file(shot))
    _moved(take.track, world_from_job).write(folder)
    write_json(folder / REPORT, take.report | {"splat_files": []})


def _points(take: Take, shot: int, new_from_job: np.ndarray, without: Collection[str] = ()) -> Points:
    if not (obj := take.part("points", shot)):
        return Points.none()
    with evaluated([obj], without) as (data,):
        found = points.read(data)
    return replace(found, positions=transform(new_from_job, found.positions))


def _moved(track: CameraTrack, new_from_job: np.ndarray) -> CameraTrack:
    unscaled = np.diag([*[1 / even_scale(new_from_job)] * 3, 1])
    poses = {name: new_from_job @ getattr(track, name) @ unscaled for name in ("world_from_camera", "uncorrected")}
    return replace(track, **poses)
