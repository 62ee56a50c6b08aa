"""The add-on's preferences."""

import bpy
from bpy.props import StringProperty

ROOT_PACKAGE = __package__.rpartition(".")[0]


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ROOT_PACKAGE

    python: StringProperty(  # type: ignore[valid-type]
        name="Backend Python",
        description="A Python in which the longtake package is installed. LONGTAKE_PYTHON overrides it",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "python")


def preferences() -> Preferences:
    return bpy.context.preferences.addons[ROOT_PACKAGE].preferences


CLASSES = [Preferences]
