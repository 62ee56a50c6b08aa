"""The add-on's preferences."""

import bpy
from bpy.props import EnumProperty, StringProperty

from longtake.job.settings import options

ROOT_PACKAGE = __package__.rpartition(".")[0]

_, _GEOMETRY = options()["geometry"]
_ENGINE_LABELS = {"auto": "Auto", "loger": "LoGeR", "sfm": "SfM"}


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ROOT_PACKAGE

    geometry: EnumProperty(
        name=_GEOMETRY.label,
        description=_GEOMETRY.help,
        items=[(value, _ENGINE_LABELS[value], text) for value, text in _GEOMETRY.choices.items()],
    )
    folder: StringProperty(
        name="Backend Folder",
        description="Where set-up keeps the backend; if empty, with your caches. LONGTAKE_HOME overrides it",
        subtype="DIR_PATH",
    )
    python: StringProperty(
        name="Own Python",
        description="A Python with the longtake package, instead of set-up's. LONGTAKE_PYTHON overrides it",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        from .install.box import draw_preferences  # which reads these preferences

        draw_preferences(self.layout, context)


def preferences() -> Preferences:
    return bpy.context.preferences.addons[ROOT_PACKAGE].preferences


CLASSES = [Preferences]
