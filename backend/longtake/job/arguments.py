"""The arguments that `longtake reconstruct` and `blender -c longtake` share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from longtake.job.errors import InputError
from longtake.job.settings import flag, options


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        default, spec = options()[name]
        parser.add_argument(
            flag(name),
            type=type(default),
            default=default,
            choices=spec.choices or None,
            metavar=None if spec.choices else spec.metavar,
            help=f"{spec.help} (default: {default})" if default != "" else spec.help,
        )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print one typed event a line")


def add_request(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="A video, a folder of images or a COLMAP data set"
    )
    add_settings(parser, options())
    add_json(parser)


def add_preview(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preview", action="store_true", help="With --json, offer the splats as they train")


def add_reconstruct_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="JOB",
        help="The job folder; with several inputs, the folder that gets one job each",
    )
    add_request(parser)


def job_folders(inputs: list[Path], output: Path) -> dict[Path, Path]:
    """Each job folder with its input."""
    if len(inputs) == 1:
        return {output: inputs[0]}
    jobs: dict[Path, Path] = {}
    for path in inputs:
        folder = output / path.resolve().stem
        if folder in jobs:
            raise InputError(f"'{jobs[folder]}' and '{path}' would share the job '{folder}'; rename one.")
        jobs[folder] = path
    return jobs
