"""The backend's settings as Blender properties."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.props import CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from longtake.job.arguments import job_folders
from longtake.job.errors import InputError
from longtake.job.folder import REPORT
from longtake.job.settings import Option, Settings, options

from .preferences import preferences
from .work.desk import desk

MAY_BE_RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
_PATH_OPTIONS = {"SKIP_SAVE", *MAY_BE_RELATIVE}


def path_property(name: str, subtype: str, description: str = "") -> Any:
    """To be read with `absolute`."""
    return StringProperty(name=name, description=description, subtype=subtype, options=_PATH_OPTIONS)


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

INTO = EnumProperty(
    name="Open In",
    items=[
        ("NEW", "A New Scene", "With the footage's size, frame rate and range"),
        ("CURRENT", "This Scene", "Which keeps all its settings"),
    ],
    options={"SKIP_SAVE"},
)

# What a reconstruction is asked for, the same in the panel and as the operator's arguments.
REQUEST: dict[str, Any] = {
    "filepath": path_property("Video", "FILE_PATH", "A video, a folder of images or a COLMAP data set"),
    "output": path_property("Job Folder", "DIR_PATH", "Where the work is kept; if empty, a folder beside the video"),
    "into": INTO,
    **{name: _setting(*described) for name, described in options().items()},
}
HasRequest: Any = type("HasRequest", (), {"__annotations__": REQUEST})


def absolute(path: str) -> Path:
    """A path that starts with // is from the .blend file's folder."""
    if not path.startswith("//"):
        return Path(path).absolute()
    if not bpy.data.filepath:
        raise InputError(f"'{path}' is relative to the .blend file; save that first, or give a whole path.")
    return Path(os.path.normpath(bpy.path.abspath(path)))


def job_folder(request: HasRequest) -> Path:
    return absolute(request.output) if request.output else _beside(absolute(request.filepath))


def _beside(video: Path) -> Path:
    return video.parent / f"{video.stem}_longtake"


def settings_of(request: HasRequest) -> Settings:
    checkpoint, masks = (path and str(absolute(path)) for path in (request.checkpoint, request.masks))
    geometry = request.geometry if request.is_property_set("geometry") else preferences().geometry
    return replace(Settings.read_from(request), geometry=geometry, checkpoint=checkpoint, masks=masks)


def _forget_last_video(request: "Request", context: bpy.types.Context) -> None:
    """Its range and masks would not suit another, and its job would be overwritten."""
    request.others.clear()
    request.first_frame = request.last_frame = 0
    request.masks = ""
    with suppress(InputError):  # the panel says so
        if (job_folder(request) / REPORT).exists() or any(each.job == job_folder(request) for each in desk.errands):
            request.output = ""


class Request(HasRequest, bpy.types.PropertyGroup):
    filepath: StringProperty(**REQUEST["filepath"].keywords, update=_forget_last_video)
    others: CollectionProperty(type=bpy.types.OperatorFileListElement)  # videos that were dropped with it

    def jobs(self) -> dict[Path, Path]:
        """Each job folder with its video."""
        if not self.filepath:
            raise InputError("Choose a video first.")
        videos = [absolute(self.filepath), *(Path(each.name) for each in self.others)]
        jobs = job_folders(videos, job_folder(self))
        return jobs if self.output else {_beside(video): video for video in videos}


CLASSES = [Request]
