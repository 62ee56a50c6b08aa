"""The backend's settings as Blender properties."""

from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from longtake.job.settings import Option, options

_PATH_OPTIONS = {"SKIP_SAVE", "PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else {"SKIP_SAVE"}


def _setting(default: Any, spec: Option) -> Any:
    common = {"name": spec.label, "description": spec.help, "default": default, "options": {"SKIP_SAVE"}}
    if spec.choices:
        items = [
            (value, _CHOICE_LABELS.get(value, value.replace("_", " ").title()), text)
            for value, text in spec.choices.items()
        ]
        return EnumProperty(items=items, **common)
    if isinstance(default, str):
        subtype = {"FOLDER": "DIR_PATH", "FILE": "FILE_PATH"}.get(spec.metavar)
        return StringProperty(**common | ({"subtype": subtype, "options": _PATH_OPTIONS} if subtype else {}))
    return (IntProperty if isinstance(default, int) else FloatProperty)(min=0, **common)


_CHOICE_LABELS = {"cpu": "CPU", "cuda": "GPU", "loger": "LoGeR", "sfm": "SfM", "srgb": "sRGB", "se3": "SE(3)"}

# What a reconstruction is asked for, the same in the panel and as the operator's arguments.
REQUEST = {
    "filepath": StringProperty(
        name="Video",
        description="A video, a folder of images or a COLMAP data set",
        subtype="FILE_PATH",
        options=_PATH_OPTIONS,
    ),
    "output": StringProperty(
        name="Job Folder",
        description="Where the work is kept; if empty, a folder beside the video",
        subtype="DIR_PATH",
        options=_PATH_OPTIONS,
    ),
    **{name: _setting(*described) for name, described in options().items()},
}
HasRequest: Any = type("HasRequest", (), {"__annotations__": REQUEST})


class Request(HasRequest, bpy.types.PropertyGroup):
    pass


CLASSES = [Request]
