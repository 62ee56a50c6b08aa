"""`blender -b -c longtake`: set up the backend, or reconstruct each input and save it as a .blend in its job folder."""

import argparse
from pathlib import Path

import bpy

from longtake.job import arguments, console, events
from longtake.job.errors import CANCELLED, DONE, LongtakeError
from longtake.job.folder import CAMERAS, Job
from longtake.job.settings import Settings
from longtake.loger.checkpoint import TERMS

from . import install
from .backend import Run
from .preferences import preferences

_COMMAND = "blender -b -c longtake"


def main(argv: list[str]) -> int:
    parser, work = (_set_up_parser(), _set_up) if "--set-up" in argv else (_reconstruct_parser(), _reconstruct)
    try:
        options = parser.parse_args(argv)
    except SystemExit as leaving:
        return int(leaving.code or DONE)
    emit = console.listener(options.json)
    try:
        return work(options, emit)
    except (LongtakeError, OSError) as error:
        emit(failure := events.Failed.of(error))
        return failure.exit_code
    except KeyboardInterrupt:
        emit(events.Cancelled())
        return CANCELLED


def _set_up_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(_COMMAND, description="Install the backend if need be, and test it.")
    parser.add_argument("--set-up", action="store_true", required=True, help="Downloads need Blender's --online-mode")
    parser.add_argument("--repair", action="store_true", help="Delete the backend and download it again")
    parser.add_argument("--loger", action="store_true", help=f"Also get LoGeR. {TERMS}")
    arguments.add_json(parser)
    return parser


def _set_up(options: argparse.Namespace, emit: events.Listener) -> int:
    install.set_up(emit, options.repair, options.loger)
    return DONE


def _reconstruct_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        _COMMAND,
        description="Reconstruct videos into .blend files.",
        epilog="Before the first time: blender -b --online-mode -c longtake --set-up",
    )
    arguments.add_reconstruct_arguments(parser)
    parser.set_defaults(geometry=preferences().geometry)
    return parser


def _reconstruct(options: argparse.Namespace, emit: events.Listener) -> int:
    settings = Settings.read_from(options)
    install.require(emit)
    run = Run.reconstruct(options.inputs, options.output, settings)
    unsaved: dict[str, events.Failed] = {}  # by input
    for event in run.wait():
        match event:
            case events.JobFinished(input, job) if (Path(job) / CAMERAS).exists():
                try:
                    _save_scene(Path(job).absolute(), Path(input).resolve().stem)
                except (LongtakeError, OSError) as error:
                    event = unsaved[input] = events.Failed.of(error)
            case events.BatchFinished(done, failed):
                failed |= {input: failure.message for input, failure in unsaved.items()}
                event = events.BatchFinished([input for input in done if input not in failed], failed)
        emit(event)
    assert run.exit_code is not None
    return max([run.exit_code, *(failure.exit_code for failure in unsaved.values())])


def _save_scene(folder: Path, name: str) -> None:
    from .scene import open_result

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    (empty,) = bpy.data.scenes
    open_result(Job(folder), bpy.context.window_manager.windows[0])
    bpy.data.scenes.remove(empty)
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / f"{name}.blend"))
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0].removeprefix("Error: ").rstrip(".")
        raise LongtakeError(f"The scene could not be saved: {cause}; see to that, and run again.") from None
