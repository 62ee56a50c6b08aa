"""Longtake inside Blender. The work happens in another process; this side starts it and builds the scene."""

import bpy

from . import command, operators, panel, preferences, properties
from .backend import Run

_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [*preferences.CLASSES, *properties.CLASSES, *operators.CLASSES, *panel.CLASSES]
)
_commands: list[object] = []


def register() -> None:
    _register_classes()
    # On the window manager, so that filling in the panel changes none of the user's scenes.
    bpy.types.WindowManager.longtake = bpy.props.PointerProperty(type=properties.Request)
    _commands.append(bpy.utils.register_cli_command("longtake", command.main))


def unregister() -> None:
    if Run.latest:
        Run.latest.cancel()
    bpy.utils.unregister_cli_command(_commands.pop())
    del bpy.types.WindowManager.longtake
    _unregister_classes()
