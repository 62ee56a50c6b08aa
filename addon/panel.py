"""The sidebar panel."""

import textwrap

import bpy
from bpy.types import Context, UILayout

from longtake.job.folder import REPORT_PAGE
from longtake.job.settings import options
from longtake.loger.checkpoint import TERMS

from .backend import Run, backend_python
from .preferences import preferences
from .properties import REQUEST

_BASIC = ("filepath", "preset", "geometry")
_LOGER = [name for name, (_, spec) in options().items() if spec.is_loger]
_CHARACTER_WIDTH = 6.6  # pixels at a UI scale of 1, on average and a little over


class Sidebar(bpy.types.Panel):
    bl_idname = "LONGTAKE_PT_sidebar"
    bl_label = bl_category = "Longtake"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"

    def draw(self, context: Context) -> None:
        layout, request, run = self.layout, context.window_manager.longtake, Run.latest
        is_running = bool(run and run.is_running)
        layout.use_property_split, layout.use_property_decorate = True, False
        if not backend_python():
            box = layout.box()
            _paragraph(box, context, "Choose the Python in which Longtake's backend is installed.", "INFO")
            box.prop(preferences(), "python", text="")

        form = layout.column()
        form.enabled = not is_running
        for name in _BASIC:
            form.prop(request, name)
        others = [name for name in REQUEST if name not in (*_BASIC, *_LOGER)]
        if advanced := _section(layout, "Advanced", request, others):
            advanced.enabled = not is_running
            if request.geometry != "sfm" and (loger := _section(advanced, "LoGeR", request, _LOGER)):
                _download(loger, context)

        if run and is_running:
            _progress(layout, run)
        else:
            _button(layout, request)
        if run:
            _messages(layout, context, run)
        layout.separator(type="LINE")
        files = layout.column(align=True)
        files.operator("longtake.import_result", icon="FILE_FOLDER")
        files.operator("longtake.export_splats", icon="EXPORT")


def _section(layout: UILayout, title: str, request: bpy.types.PropertyGroup, names: list[str]) -> UILayout | None:
    """Its body, if it is open."""
    header, body = layout.panel(f"LONGTAKE_{title}", default_closed=True)
    header.label(text=title)
    for name in names if body else ():
        body.prop(request, name)
    return body


def _download(layout: UILayout, context: Context) -> None:
    box = layout.box()
    _paragraph(box, context, TERMS, "INFO")
    box.operator("longtake.download", icon="IMPORT")


def _button(layout: UILayout, request: bpy.types.PropertyGroup) -> None:
    row = layout.row()
    row.scale_y = 1.6
    button = row.operator("longtake.reconstruct", icon="PLAY")
    for name in REQUEST:
        setattr(button, name, getattr(request, name))


def _progress(layout: UILayout, run: Run) -> None:
    column = layout.column(align=True)
    column.scale_y = 1.3
    text = "Stopping" if run.cancelled or run.stopping else run.progress.describe()
    column.progress(factor=run.progress.fraction, text=text)
    row = column.row(align=True)
    row.operator("longtake.stop_and_keep", icon="CHECKMARK")
    row.operator("longtake.cancel", icon="CANCEL")


def _messages(layout: UILayout, context: Context, run: Run) -> None:
    for notice in run.notices:
        _paragraph(layout.box(), context, notice, "INFO")
    if run.error:
        box = layout.box()
        box.alert = True
        _paragraph(box, context, run.error, "ERROR")
    elif run.cancelled and not run.is_running:
        _paragraph(layout.box(), context, "Cancelled. Start again to resume.", "INFO")
    elif run.job:
        layout.operator("wm.path_open", text="Open Report", icon="TEXT").filepath = str(run.job / REPORT_PAGE)


def _paragraph(layout: UILayout, context: Context, text: str, icon: str) -> None:
    """Blender's labels do not wrap."""
    width = (context.region.width / context.preferences.system.ui_scale - 75) / _CHARACTER_WIDTH
    column = layout.column(align=True)
    column.scale_y = 0.85
    for number, line in enumerate(textwrap.wrap(text, max(int(width), 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)


CLASSES = [Sidebar]
