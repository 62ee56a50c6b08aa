"""Longtake inside Blender. The work happens in another process; this side starts it and builds the scene."""

import bpy

from . import command, install, operators, preferences, properties
from .ui import reconstruct, workbench
from .work import desk, estimate

_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [
        each
        for module in (preferences, properties, install, operators, reconstruct, workbench)
        for each in module.CLASSES
    ]
)
_commands: list[object] = []


def register() -> None:
    _register_classes()
    # On the window manager, so that filling in the panel changes none of the user's scenes.
    bpy.types.WindowManager.longtake = bpy.props.PointerProperty(type=properties.Request)
    bpy.app.handlers.load_pre.append(desk.before_loading)
    _commands.append(bpy.utils.register_cli_command("longtake", command.main))


def unregister() -> None:
    desk.desk.clear()
    estimate.estimator.clear()
    install.cancel()
    bpy.utils.unregister_cli_command(_commands.pop())
    bpy.app.handlers.load_pre.remove(desk.before_loading)
    del bpy.types.WindowManager.longtake
    _unregister_classes()
