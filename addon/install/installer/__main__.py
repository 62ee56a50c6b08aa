"""The course of a set-up: install, self-test, and LoGeR's weights if they are wanted."""

import _thread
import argparse
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from longtake import __version__
from longtake.job.errors import CANCELLED, DONE, LongtakeError
from longtake.job.events import Event, Failed, Hello, Notice, Progress
from longtake.job.events import print_json as emit
from longtake.job.process import EventProcess, when_lifeline_closes

from .environment import INSTALLED, STAGE, install
from .home import Home
from .machine import has_nvidia_gpu


def set_up(home: Home, gpu: bool, online: bool, repair: bool) -> None:
    with home.locked():
        if not online and (repair or not home.receipt()):
            raise LongtakeError(
                "Set-up has to download the backend, but online access is off. "
                "Allow it in Preferences > System > Network, or start Blender with --online-mode."
            )
        if repair:
            emit(Progress(STAGE, "Removing the old backend", 0.0))
            home.clear()
        if not home.is_current():
            install(home, gpu, online, emit)
        try:
            home.approve(*self_test(home.python, gpu))
        except LongtakeError:
            home.revoke()
            raise


def self_test(python: Path, gpu: bool) -> tuple[str, str]:
    """Returns what will train, and a warning if that leaves a GPU idle."""
    findings = []
    for event in backend(python, "doctor"):
        if isinstance(event, Progress):
            emit(replace(event, stage=STAGE, fraction=INSTALLED + event.fraction * (1 - INSTALLED)))
        elif isinstance(event, Notice) and event.message.startswith("Training: "):
            findings.append(event.message.removeprefix("Training: "))
    *warnings, device = findings
    if gpu and " on CPU" in device and not warnings:
        warnings = ["PyTorch cannot use the NVIDIA card, so the CPU will train. Update the card's driver, then repair."]
    for message in (*warnings, f"The self-test passed: {device}."):
        emit(Notice(message))
    return device, " ".join(warnings)


def backend(python: Path, *command: str) -> Iterator[Event]:
    """The events of a `longtake` command, which must succeed."""
    process = EventProcess(python, "longtake", *command, "--json")
    try:
        while process.exit_code is None:
            for event in process.poll(wait=0.2):
                match event:
                    case Hello(version) if version != __version__:
                        raise LongtakeError(
                            f"The backend in '{python}' is version {version}; this add-on needs {__version__}."
                        )
                    case Failed():
                        raise event.as_error()
                    case Notice() | Progress():
                        yield event
    finally:
        process.cancel()
    if process.exit_code:
        raise LongtakeError(f"The backend in '{python}' stopped: {process.last_words()}.")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", type=Path, help="The user's own backend, which is tested and never changed")
    for flag in ("--online", "--repair", "--loger"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    home = Home(options.folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which the lifeline calls
    try:
        when_lifeline_closes(_thread.interrupt_main)
        del os.environ["PYTHONPATH"]  # it was for this process alone
        if options.python:
            self_test(options.python, has_nvidia_gpu())
        else:
            set_up(home, has_nvidia_gpu(), options.online, options.repair)
        if options.loger:
            if not options.online:
                raise LongtakeError("LoGeR's weights cannot be downloaded while online access is off.")
            for event in backend(options.python or home.python, "download", "--yes"):
                emit(event)
    except (LongtakeError, OSError) as error:
        emit(failure := Failed.of(error))
        return failure.exit_code
    except KeyboardInterrupt:
        return CANCELLED
    return DONE


sys.exit(main())
