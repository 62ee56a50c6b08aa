"""The `longtake` command. Heavy modules load only once a subcommand needs them."""

import _thread
import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from longtake import __version__
from longtake.environment import ENVIRONMENT
from longtake.job import arguments, console, events
from longtake.job.errors import CANCELLED, DONE, InputError, LongtakeError
from longtake.job.folder import Job
from longtake.job.process import when_lifeline_closes
from longtake.job.settings import Settings
from longtake.loger import checkpoint


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    emit = console.listener(options.json)
    os.environ.update(ENVIRONMENT | os.environ)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        when_lifeline_closes(_thread.interrupt_main)
        emit(events.Hello(__version__))
        return _attempt(partial(options.run, options, emit), emit)
    except KeyboardInterrupt:
        emit(events.Cancelled())
        return CANCELLED


def _attempt(work: Callable[[], object], emit: events.Listener) -> int:
    """The exit code of `work`, which is what it returns if that is a number."""
    try:
        outcome = work()
    except (LongtakeError, OSError) as error:
        failure = events.Failed.of(error)
        emit(failure)
        return failure.exit_code
    return outcome if isinstance(outcome, int) else DONE


def _reconstruct(options: argparse.Namespace, emit: events.Listener) -> int:
    from longtake.batch import reconstruct_all

    settings = Settings.read_from(options)
    return reconstruct_all(arguments.job_folders(options.inputs, options.output), settings, emit, options.preview)


def _estimate(options: argparse.Namespace, emit: events.Listener) -> None:
    from longtake.estimate import estimate

    for path in options.inputs:
        emit(estimate(path, Settings.read_from(options)))


def _stop(options: argparse.Namespace, emit: events.Listener) -> None:
    from longtake.locking import stop_and_keep

    stop_and_keep(Job(options.job))
    emit(events.Notice("The job will stop and keep what it has: in training at once, otherwise after this stage."))


def _render(options: argparse.Namespace, emit: events.Listener) -> None:
    from longtake.splats.render import render_frames

    render_frames(Job(options.job), options.output, options.frames, options.device, emit)


def _export(options: argparse.Namespace, emit: events.Listener) -> None:
    from longtake.exports.command import export

    choices = options.kind, options.footage, options.blend, options.format, options.device
    export(Job(options.job), options.output, *choices, emit)


def _retrain(options: argparse.Namespace, emit: events.Listener) -> None:
    from longtake.splats.retraining.command import retrain

    settings = Settings(steps=options.steps, device=options.device, memory_budget=options.memory_budget)
    retrain(Job(options.job), options.splats, options.output, settings, emit)


def _download(options: argparse.Namespace, emit: events.Listener) -> None:
    from longtake.loger.download import download

    if not checkpoint.downloaded(options.variant):
        emit(events.Notice(checkpoint.TERMS))
        if not options.yes and (options.json or not sys.stdin.isatty()):
            raise InputError("Nothing was downloaded; add --yes to go ahead on these terms.")
        if not options.yes and input("Download it? [y/N] ").strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was downloaded.")
    emit(events.Notice(f"The {options.variant} checkpoint is '{download(options.variant, emit)}'."))


def _doctor(options: argparse.Namespace, emit: events.Listener) -> int:
    from longtake.doctor import examine

    return examine(emit)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("longtake", description="One long take in, a Blender scene out.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable, purpose: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(run=run)
        return subparser

    def job_command(name: str, run: Callable, purpose: str, output: str) -> argparse.ArgumentParser:
        subparser = command(name, run, purpose)
        subparser.add_argument("job", type=Path, metavar="JOB", help="A finished job folder")
        subparser.add_argument("-o", "--output", required=True, type=Path, metavar=output)
        arguments.add_settings(subparser, ["device"])
        arguments.add_json(subparser)
        return subparser

    reconstruct = command("reconstruct", _reconstruct, "Solve the camera and train Gaussian splats")
    arguments.add_reconstruct_arguments(reconstruct)
    arguments.add_preview(reconstruct)
    arguments.add_request(command("estimate", _estimate, "Say how much time and disk space reconstruct would take"))
    stop = command("stop", _stop, "Ask a running job to stop and keep what it has")
    stop.add_argument("job", type=Path, metavar="JOB")
    arguments.add_json(stop)
    job_command("render", _render, "Draw the splats through the tracked camera", "FOLDER").add_argument(
        "--frames", nargs="+", type=int, metavar="INDEX", help="Source frames, from 0 (default: all)"
    )
    export = job_command("export", _export, "Write splats, a data set, plates or a mesh for another program", "PATH")
    export.add_argument(
        "--as",
        dest="kind",
        choices=("splats", "colmap", "plates", "mesh"),
        default="splats",
        help="Splats go to a .ply, .spz or USD file, a mesh to a .ply, and the others to a folder (default: splats)",
    )
    export.add_argument("--footage", type=Path, metavar="PATH", help="For colmap and plates (default: the job's input)")
    export.add_argument("--format", choices=("png", "jpg"), help="Of pictures (default: png plates, jpg for colmap)")
    export.add_argument(
        "--blend",
        choices=("srgb", "linear"),
        default="srgb",
        help="How that program blends; the splats are refitted if it differs from the job's (default: srgb)",
    )
    retrain = job_command("retrain", _retrain, "Train edited splats again; what was removed stays removed", "FOLDER")
    retrain.add_argument(
        "--splats", required=True, type=Path, metavar="FOLDER", help="The edited splats, in files named as the job's"
    )
    arguments.add_settings(retrain, ["steps", "memory_budget"])
    download = command("download", _download, "Get LoGeR's weights, after stating their size and licence position")
    download.add_argument("--variant", choices=checkpoint.VARIANTS, default=checkpoint.VARIANTS[0])
    download.add_argument("--yes", action="store_true", help="Go ahead without asking")
    arguments.add_json(download)
    arguments.add_json(command("doctor", _doctor, "Check the installation and name the device"))
    return parser
