"""Operators that wait for the backend: blocking in a script, and in the background from the panel."""

import bpy

from longtake.job.console import Console
from longtake.job.errors import LongtakeError

from .backend import Run

Status = set[str]


def fail(operator: bpy.types.Operator, error: object) -> Status:
    operator.report({"ERROR"}, str(error))
    return {"CANCELLED"}


class BackendOperator(bpy.types.Operator):
    """Runs one command of the backend, which `_start` gives and `_succeeded` takes up."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Longtake is already running")
        return not (Run.latest and Run.latest.is_running)

    def execute(self, context: bpy.types.Context) -> Status:
        """From a script: block until it is done."""
        try:
            run, console = self._start(), Console()
        except LongtakeError as error:
            return fail(self, error)
        for event in run.wait():
            console(event)
        return self._finish(context, run)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        """From the panel: look in on the backend a few times a second, and leave Blender to the artist."""
        try:
            Run.latest = self._run = self._start()
        except LongtakeError as error:
            return fail(self, error)
        self._timer = context.window_manager.event_timer_add(0.25, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        if list(self._run.poll()) or not self._run.is_running:
            _redraw_sidebars(context)
        if self._run.is_running:
            return {"PASS_THROUGH"}
        context.window_manager.event_timer_remove(self._timer)
        return self._finish(context, self._run)

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender is closing the window or loading another file."""
        context.window_manager.event_timer_remove(self._timer)
        self._run.cancel()
        Run.latest = None

    def _finish(self, context: bpy.types.Context, run: Run) -> Status:
        if run.error:
            return fail(self, run.error)
        return {"CANCELLED"} if run.cancelled else self._succeeded(context, run)

    def _succeeded(self, context: bpy.types.Context, run: Run) -> Status:
        return {"FINISHED"}


def _redraw_sidebars(context: bpy.types.Context) -> None:
    areas = (area for window in context.window_manager.windows for area in window.screen.areas)
    for region in (region for area in areas if area.type == "VIEW_3D" for region in area.regions):
        if region.type == "UI":
            region.tag_redraw()
