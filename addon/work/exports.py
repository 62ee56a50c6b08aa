"""The backend's exports, of a take as the artist has left it."""

from collections.abc import Sequence
from pathlib import Path

from bpy.types import Object

from longtake.job.errors import InputError
from longtake.job.events import Listener, Notice
from longtake.job.folder import REPORT

from ..backend import Run
from ..scene import catcher, edited, footage
from ..take import BLEND, Take, shot_of
from .errand import Steps, follow, scratch_folder, when_free


def splats(emit: Listener, objects: Sequence[Object], path: Path, blend: str) -> Steps:
    """`blend` is linear, srgb, or empty for whatever they were trained with."""
    trained = objects[0].get(BLEND, "")
    if path.suffix.lower() == ".ply" and (blend in ("", trained) or not trained):
        edited.export_ply(path, objects)
        return
    take = Take.holding(objects[0])
    if not take or any((Take.holding(obj), shot_of(obj)) != (take, shot_of(objects[0])) for obj in objects):
        raise InputError("Only the splats of one Longtake shot can be converted; export these as a PLY for Blender.")
    with scratch_folder() as folder:
        edited.write_shot(folder, take, objects, edited.in_world)
        yield from _export(emit, folder, path, f"--blend={blend or trained}")


def solve(emit: Listener, take: Take, path: Path, kind: str, extension: str = "png") -> Steps:
    """`kind` is colmap or plates."""
    if not take.footage.exists():
        raise InputError(f"The footage is not at '{take.footage}'; say where it is under Report in the panel.")
    with scratch_folder() as folder:
        edited.write_solve(folder, take)
        yield from _export(emit, folder, path, f"--as={kind}", f"--footage={take.footage}", f"--format={extension}")


def show_footage(emit: Listener, take: Take) -> Steps:
    if not take.part("camera"):
        raise InputError(f"'{take.root.name}' has lost its camera; open the job folder again.")
    has_job, take_id = (take.job / REPORT).exists(), take.root.session_uid
    plates = take.job / "plates" if has_job else take.footage.with_name(f"{take.footage.stem}_plates")
    yield from solve(emit, take, plates, "plates", "jpg")
    if found := (yield from when_free(take_id, emit)):
        footage.show_behind_camera(found, plates)


def add_shadow_catcher(emit: Listener, take: Take) -> Steps:
    take_id, shot, needs_plates = take.root.session_uid, take.shot, not footage.plates_of(take)
    with scratch_folder() as folder:
        edited.write_shot(folder, take, take.parts("splats", shot=shot), edited.in_job)
        if needs_plates:
            yield from show_footage(emit, take)
        yield from _export(emit, folder, mesh := folder / "proxy.ply", "--as=mesh")
        if (found := (yield from when_free(take_id, emit))) and (blocks := found.parts("splats", shot=shot)):
            catcher.put_proxy(found, blocks[0], mesh)
            catcher.set_compositing(scene := found.root.users_scene[0], found, True)
            if not footage.put_behind_renders(scene, found):
                emit(Notice("Your compositor is as it was. To see the footage in renders, put it behind them there."))


def _export(emit: Listener, folder: Path, path: Path, *flags: str) -> Steps:
    return follow(Run("export", f"--output={path}", *flags, "--", str(folder)), emit)
