"""The first two panels: the request and what is left to resume; and what is running."""

from pathlib import Path

from bpy.types import Context, UILayout

from longtake.job import events
from longtake.job.errors import InputError
from longtake.job.settings import options
from longtake.loger.checkpoint import TERMS

from .. import install
from ..preferences import preferences
from ..properties import REQUEST, Request, absolute, settings_of
from ..work import unfinished
from ..work.desk import desk
from ..work.estimate import estimator
from .text import Sidebar, paragraph

_LOGER = [name for name, (_, spec) in options().items() if spec.is_loger]
_BASIC = ("filepath", "output", "preset", "geometry", "first_frame", "last_frame")
_ADVANCED = [name for name in REQUEST if name not in (*_BASIC, *_LOGER)]


class Reconstruct(Sidebar):
    bl_idname = "LONGTAKE_PT_sidebar"
    bl_label = "Reconstruct"

    def draw(self, context: Context) -> None:
        layout, request = self.layout, context.window_manager.longtake
        layout.use_property_split, layout.use_property_decorate = True, False
        install.draw(layout, context)
        _form(layout, context, request)
        if request.filepath and install.is_ready():
            _estimate(layout, context, request)
        _button(layout, request)
        _unfinished(layout)
        layout.operator("longtake.import_result", icon="FILE_FOLDER")


class Progress(Sidebar):
    bl_idname = "LONGTAKE_PT_progress"
    bl_label = "Progress"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(desk.errands or desk.messages)

    def draw(self, context: Context) -> None:
        if desk.errands:
            _progress(self.layout)
        for text, icon in desk.messages:
            box = self.layout.box()
            box.alert = icon == "ERROR"
            paragraph(box, context, text, icon)


def _form(layout: UILayout, context: Context, request: Request) -> None:
    form = layout.column()
    form.prop(request, "filepath")
    for other in request.others:
        form.label(text=Path(other.name).name, icon="ADD", translate=False)
    form.prop(request, "output", placeholder="Beside the video")
    frames = form.column(align=True)
    frames.prop(request, "first_frame", text="Frames From")
    frames.prop(request, "last_frame", text="To")
    form.prop(request, "preset")
    form.prop(preferences(), "geometry")
    advanced = _section(layout, "Advanced", request, _ADVANCED)
    if advanced and preferences().geometry != "sfm" and (loger := _section(advanced, "LoGeR", request, _LOGER)):
        box = loger.box()
        paragraph(box, context, TERMS, "INFO")
        box.operator("longtake.download", icon="IMPORT")


def _section(layout: UILayout, title: str, request: Request, names: list[str]) -> UILayout | None:
    """Its body, if it is open."""
    header, body = layout.panel(f"LONGTAKE_{title}", default_closed=True)
    header.label(text=title)
    for name in names if body else ():
        body.prop(request, name)
    return body


def _estimate(layout: UILayout, context: Context, request: Request) -> None:
    try:
        answer = estimator.answer((absolute(request.filepath), settings_of(request)))
    except InputError as error:
        answer = events.Failed.of(error)
    match answer:
        case events.Estimate(frames=frames):
            text = f"{frames:,} frames. {answer.describe()}" + ", for the first video" * bool(request.others)
            paragraph(layout, context, text, "TIME")
        case events.Failed(message):
            paragraph(layout, context, message, "ERROR")
        case None:
            paragraph(layout, context, "Looking at the footage", "TIME")


def _button(layout: UILayout, request: Request) -> None:
    row = layout.row()
    if desk.errands:
        row.operator("longtake.enqueue", icon="ADD")
        return
    row.scale_y = 1.6
    if request.others:
        row.operator("longtake.enqueue", text=f"Reconstruct {1 + len(request.others)} videos", icon="PLAY")
        return
    button = row.operator("longtake.reconstruct", icon="PLAY")
    for name in set(REQUEST) - {"geometry"}:
        setattr(button, name, getattr(request, name))


def _progress(layout: UILayout) -> None:
    (running, *waiting), run = desk.errands, desk.run
    layout.label(text=running.label, translate=False)
    column = layout.column(align=True)
    column.scale_y = 1.3
    text = "Stopping" if run and (run.cancelled or run.stopping) else desk.progress.describe()
    column.progress(factor=desk.progress.fraction, text=text)
    row = column.row(align=True)
    if running.job:
        row.operator("longtake.stop_and_keep", icon="CHECKMARK")
    row.operator("longtake.cancel", icon="CANCEL")
    for position, errand in enumerate(waiting, 1):
        row = layout.row()
        row.label(text=errand.label, icon="SORTTIME", translate=False)
        row.operator("longtake.cancel", text="", icon="X", emboss=False).position = position


def _unfinished(layout: UILayout) -> None:
    busy = {str(errand.job) for errand in desk.errands}
    for job in (each for each in unfinished.jobs() if each not in busy):
        row = layout.row(align=True)
        text = f"Resume {Path(job).name.removesuffix('_longtake')}"
        row.operator("longtake.resume", text=text, icon="RECOVER_LAST", translate=False).directory = job
        row.operator("longtake.forget", text="", icon="X").directory = job


CLASSES = [Reconstruct, Progress]
