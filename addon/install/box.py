"""What set-up shows: in the sidebar, in the preferences and in its dialog."""

from types import SimpleNamespace

import bpy
from bpy.types import Context, UILayout

from longtake.loger.checkpoint import TERMS

from ..preferences import preferences
from ..ui.text import paragraph
from .attempt import Attempt
from .installer.machine import disk_gb
from .location import home, is_outdated, own_python, python

DIALOG_WIDTH = 440


def draw(layout: UILayout, context: Context) -> None:
    """Nothing, if all is well."""
    attempt = Attempt.latest
    if attempt and attempt.is_running:
        column = layout.box().column(align=True)
        column.scale_y = 1.3
        text = "Stopping" if attempt.cancelled else attempt.progress.describe()
        column.progress(factor=attempt.progress.fraction, text=text)
        column.operator("longtake.cancel_set_up", icon="CANCEL")
    elif attempt and attempt.error:
        box = layout.box()
        alarm = box.column()
        alarm.alert = True
        paragraph(alarm, context, attempt.error, "ERROR")
        _allow_online(box)
        _buttons(box, "Try Again", attempt.loger).operator("longtake.dismiss_set_up", text="", icon="X")
    elif is_outdated():
        box = layout.box()
        paragraph(box, context, "The backend belongs to another version of the add-on.", "INFO")
        box.operator("longtake.set_up", text="Update", icon="FILE_REFRESH")
    elif not python():
        box = layout.box()
        paragraph(box, context, "Longtake needs a one-time download before its first reconstruction.", "INFO")
        box.operator("longtake.offer_set_up", icon="IMPORT")
    elif attempt and attempt.is_news:
        paragraph(layout.box(), context, " ".join(attempt.notices), "CHECKMARK")
    elif not own_python() and (receipt := home().receipt()) and receipt.warning:
        paragraph(layout.box(), context, receipt.warning, "ERROR")


def draw_preferences(layout: UILayout, context: Context) -> None:
    draw(layout, context)
    attempt = Attempt.latest
    if python() and not (attempt and (attempt.is_running or attempt.error or attempt.is_news)):
        box = layout.box()
        paragraph(box, context, f"The backend is '{python()}'.", "CHECKMARK")
        if not own_python() and (receipt := home().receipt()):
            paragraph(box, context, f"The self-test passed: {receipt.device}.", "INFO")
        _buttons(box, "Test", loger=False)
    form = layout.column()
    form.use_property_split, form.enabled = True, not Attempt.under_way()
    for name in ("geometry", "folder", "python"):
        form.prop(preferences(), name)


def draw_offer(layout: UILayout, context: Context, offer: bpy.types.Operator) -> None:
    dialog = SimpleNamespace(width=DIALOG_WIDTH * context.preferences.system.ui_scale)
    context = SimpleNamespace(region=dialog, preferences=context.preferences)  # its own region is the one clicked in
    room = f"about {disk_gb(offer.gpu)} GB in '{home().root}'"
    paragraph(layout, context, f"Longtake works in a Python of its own, which takes {room}.", "IMPORT")
    layout.prop(preferences(), "folder", text="Elsewhere")
    layout.separator(type="LINE")
    if offer.gpu:
        layout.label(text="What should solve the cameras? You can change this in the panel.")
        layout.row().prop(offer, "geometry", expand=True)
        paragraph(layout, context, TERMS, "INFO")
    else:
        paragraph(layout, context, "There is no NVIDIA card, so the processor will train. Choose Draft.", "INFO")
    _allow_online(layout)


def _allow_online(layout: UILayout) -> None:
    if not bpy.app.online_access:
        layout.operator("extensions.userpref_allow_online", text="Allow Online Access", icon="INTERNET")


def _buttons(layout: UILayout, text: str, loger: bool) -> UILayout:
    row = layout.row(align=True)
    row.operator("longtake.set_up", text=text, icon="FILE_REFRESH").loger = loger
    if not own_python():
        repair = row.operator("longtake.set_up", text="Repair", icon="TOOL_SETTINGS")
        repair.repair, repair.loger = True, loger
    return row
