"""What the tests see of a scene."""

import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import bpy

from demo.comparison import read_picture
from demo.in_blender import render_still


def part(name):
    return next(obj for obj in bpy.context.scene.objects if obj.name.endswith(name))


def evaluated(obj):
    return obj.evaluated_get(bpy.context.evaluated_depsgraph_get())


def render(percentage=25, samples=16):
    scene = bpy.context.scene
    scene.render.resolution_percentage, scene.cycles.samples = percentage, samples
    with tempfile.TemporaryDirectory() as folder:
        return read_picture(render_still(Path(folder) / "render.png"))


def exported():
    """The splats that the scene's export gives."""
    from longtake.formats.splats import Splats

    with tempfile.TemporaryDirectory() as folder:
        bpy.ops.longtake.export_splats(filepath=f"{folder}/splats.ply")
        return Splats.read(Path(folder) / "splats.ply")


def drawn(panel):
    """Everything that a panel asks its layout to draw. The wheel has no screen to draw on."""
    layout = MagicMock()
    layout.panel.return_value = layout, layout
    context = SimpleNamespace(
        **{name: getattr(bpy.context, name) for name in ("window_manager", "scene", "view_layer")},
        region=SimpleNamespace(width=9999),
        preferences=SimpleNamespace(system=SimpleNamespace(ui_scale=1.0)),
    )
    panel.draw(SimpleNamespace(layout=layout, fill=lambda *arguments: panel.fill(None, *arguments)), context)
    return str(layout.mock_calls)
