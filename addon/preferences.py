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
    python: StringProperty(
        name="Own Python",
        description="A Python with the longtake package, instead of set-up's. LONGTAKE_PYTHON overrides it",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        from . import install  # which reads these preferences

        install.draw(self.layout, context)
        self.layout.prop(self, "geometry")


def preferences() -> Preferences:
    return bpy.context.preferences.addons[ROOT_PACKAGE].preferences


CLASSES = [Preferences]
