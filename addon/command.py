"""`blender -b -c longtake INPUT... -o OUT`: reconstruct each input and save it as a .blend in its job folder."""

import argparse
from pathlib import Path

import bpy

from longtake.job import arguments, console, events
from longtake.job.errors import CANCELLED, DONE, LongtakeError
from longtake.job.folder import CAMERAS, Job
from longtake.job.settings import Settings

from .backend import Run


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("blender -b -c longtake", description="Reconstruct videos into .blend files.")
    arguments.add_reconstruct_arguments(parser)
    try:
        options = parser.parse_args(argv)
    except SystemExit as leaving:
        return int(leaving.code or DONE)
    emit = console.listener(options.json)
    try:
        run = Run.reconstruct(options.inputs, options.output, Settings.read_from(options))
        for event in run.wait():
            if isinstance(event, events.JobFinished) and (Path(event.job) / CAMERAS).exists():
                _save_scene(Path(event.job).absolute(), Path(event.input).resolve().stem, emit)
            emit(event)
    except LongtakeError as error:
        emit(events.Failed.of(error))
        return error.exit_code
    except KeyboardInterrupt:
        emit(events.Cancelled())
        return CANCELLED
    assert run.exit_code is not None
    return run.exit_code


def _save_scene(folder: Path, name: str, emit: events.Listener) -> None:
    from .scene import open_result

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    (empty,) = bpy.data.scenes
    open_result(Job(folder), bpy.context.window_manager.windows[0], lambda message: emit(events.Notice(message)))
    bpy.data.scenes.remove(empty)
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / f"{name}.blend"))
    except RuntimeError as error:
        raise LongtakeError(f"The scene could not be saved: {error}") from None
