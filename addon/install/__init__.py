"""The backend's own Python: finding it, and setting it up."""

import os
from collections.abc import Callable

import bpy

from ..preferences import preferences

CLASSES: list[type] = []


def python() -> str:
    """The backend's interpreter, or "" if there is none yet."""
    return os.environ.get("LONGTAKE_PYTHON") or bpy.path.abspath(preferences().python)


def is_ready() -> bool:
    return bool(python())


def draw(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if not is_ready():
        layout.box().prop(preferences(), "python")


def offer(then: Callable[[], None]) -> None:
    bpy.ops.preferences.addon_show(module=preferences().bl_idname)


def cancel() -> None:
    """End a set-up that is under way."""
