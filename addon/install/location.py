"""Which Python is the backend."""

import os
from pathlib import Path

import bpy

from ..preferences import preferences
from .installer.home import Home, cache_folder


def home() -> Home:
    chosen = os.environ.get("LONGTAKE_HOME") or bpy.path.abspath(preferences().folder)
    return Home(Path(chosen).expanduser().absolute() if chosen else cache_folder())


def own_python() -> str:
    """One that the user looks after, and that set-up never changes."""
    return os.environ.get("LONGTAKE_PYTHON") or bpy.path.abspath(preferences().python)


def python() -> str:
    """The backend's interpreter, or "" if there is none yet."""
    return own_python() or (str(managed.python) if (managed := home()).is_current() else "")


def is_outdated() -> bool:
    """Whether the backend was set up for another version of the add-on."""
    return not python() and home().receipt() is not None
