"""Offering, starting and cancelling a set-up."""

from collections.abc import Callable
from typing import ClassVar

import bpy
from bpy.props import BoolProperty, EnumProperty
from bpy.types import Context, Event

from longtake.job.console import Console
from longtake.job.errors import LongtakeError

from ..preferences import preferences
from ..tool import Status, Tool
from . import background, box
from .attempt import Attempt
from .installer.machine import has_nvidia_gpu


class _Starts(Tool):
    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Longtake is already being set up")
        return not Attempt.under_way()


class SetUp(_Starts):
    bl_idname = "longtake.set_up"
    bl_label = "Set Up Longtake"

    repair: BoolProperty(name="Repair", description="Delete the backend and download it again", options={"SKIP_SAVE"})
    loger: BoolProperty(name="LoGeR", description="Also download LoGeR's weights", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Context, properties: "SetUp") -> str:
        if properties.repair:
            return "Delete the backend and download it again. Jobs and LoGeR's weights are kept"
        return "Install what the backend lacks, and test it"

    def invoke(self, context: Context, event: Event) -> Status:
        if self.repair:
            question = "Delete the backend and download it again?"
            return context.window_manager.invoke_confirm(self, event, title=question, confirm_text="Repair")
        return self.execute(context)

    def act(self, context: Context) -> None:
        from ..work.desk import desk  # which finds its backend here

        if self.repair and desk.errands:
            raise LongtakeError(f"The backend is busy with {desk.errands[0].label}; cancel that first.")
        if self.is_clicked:
            background.watch(Attempt(self.repair, self.loger))
        else:
            Attempt(self.repair, self.loger).wait(Console())


class Offer(_Starts):
    """Download and install the programs that do Longtake's work"""

    bl_idname = "longtake.offer_set_up"
    bl_label = "Set Up Longtake"
    bl_options = {"INTERNAL"}

    then: ClassVar[Callable[[], None] | None] = None  # what the next dialog goes on to

    gpu: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})
    geometry: EnumProperty(
        name="Geometry",
        items=[
            ("loger", "LoGeR", "A network that predicts cameras and depth"),
            ("sfm", "SfM, for Paid Work", "Structure from motion, which needs no weights"),
        ],
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Context, event: Event) -> Status:
        self.gpu = has_nvidia_gpu()
        if preferences().geometry == "sfm":
            self.geometry = "sfm"
        return context.window_manager.invoke_props_dialog(self, width=box.DIALOG_WIDTH, confirm_text="Set Up")

    def draw(self, context: Context) -> None:
        box.draw_offer(self.layout, context, self)

    def act(self, context: Context) -> None:
        then, Offer.then = Offer.then, None
        if self.gpu:
            preferences().geometry = self.geometry
            context.preferences.is_dirty = True  # or Blender would not save it
        background.watch(Attempt(loger=self.gpu and self.geometry == "loger"), then)

    def cancel(self, context: Context) -> None:
        Offer.then = None


class CancelSetUp(bpy.types.Operator):
    """Stop at once. The packages that have arrived are kept for the next time"""

    bl_idname = "longtake.cancel_set_up"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (attempt := Attempt.under_way()) is not None and not attempt.cancelled

    def execute(self, context: Context) -> Status:
        assert Attempt.latest
        Attempt.latest.cancel()
        return {"FINISHED"}


class Dismiss(bpy.types.Operator):
    """Hide this message"""

    bl_idname = "longtake.dismiss_set_up"
    bl_label = "Dismiss"
    bl_options = {"INTERNAL"}

    def execute(self, context: Context) -> Status:
        Attempt.latest = Attempt.under_way()
        return {"FINISHED"}


CLASSES = [SetUp, Offer, CancelSetUp, Dismiss]
