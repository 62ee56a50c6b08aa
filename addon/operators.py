"""Longtake's operators. They import NumPy's users only when they run, so that enabling the add-on is quick."""

from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import StringProperty
from bpy_extras.io_utils import ExportHelper

from longtake.job.errors import InputError, LongtakeError
from longtake.job.folder import CAMERAS, Job
from longtake.job.settings import Settings
from longtake.loger.checkpoint import TERMS

from .backend import Run
from .properties import HasRequest
from .running import BackendOperator, Status, fail


def _absolute(path: str) -> Path:
    return Path(bpy.path.abspath(path)).absolute()


def _open_result(operator: bpy.types.Operator, context: bpy.types.Context, folder: Path) -> Status:
    from .scene import open_result

    try:
        open_result(Job(folder), context.window, lambda message: operator.report({"WARNING"}, message))
    except LongtakeError as error:
        return fail(operator, error)
    return {"FINISHED"}


class Reconstruct(HasRequest, BackendOperator):
    """Solve the camera, train Gaussian splats and open the result in a new scene"""

    bl_idname = "longtake.reconstruct"
    bl_label = "Reconstruct from video"
    bl_options = {"UNDO"}  # without REGISTER: adjusting the last operation would run it all again

    def _start(self) -> Run:
        if not self.filepath:
            raise InputError("Choose a video first.")
        video = _absolute(self.filepath)
        output = _absolute(self.output) if self.output else video.parent / f"{video.stem}_longtake"
        checkpoint, masks = (path and str(_absolute(path)) for path in (self.checkpoint, self.masks))
        return Run.reconstruct([video], output, replace(Settings.read_from(self), checkpoint=checkpoint, masks=masks))

    def _succeeded(self, context: bpy.types.Context, run: Run) -> Status:
        assert run.job
        if not (run.job / CAMERAS).exists():
            self.report({"INFO"}, f"Stopped after {self.until}; there is nothing to show before refine")
            return {"FINISHED"}
        return _open_result(self, context, run.job)


class Download(BackendOperator):
    bl_idname = "longtake.download"
    bl_label = "Download LoGeR"
    bl_description = TERMS.removesuffix(".")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not bpy.app.online_access:
            cls.poll_message_set("Allow online access in Preferences > System > Network")
        return bpy.app.online_access and super().poll(context)

    def _start(self) -> Run:
        return Run("download", "--yes")


class Cancel(bpy.types.Operator):
    """Stop at once. Starting again resumes, and repeats at most a minute of training"""

    bl_idname = "longtake.cancel"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(Run.latest and Run.latest.is_running and not Run.latest.cancelled)

    def execute(self, context: bpy.types.Context) -> Status:
        assert Run.latest
        Run.latest.cancel()
        return {"FINISHED"}


class StopAndKeep(bpy.types.Operator):
    """Stop training and open the splats as they are. Starting again goes on from there"""

    bl_idname = "longtake.stop_and_keep"
    bl_label = "Stop and Keep"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("There are no splats yet")
        return Cancel.poll(context) and bool(Run.latest and Run.latest.can_keep)

    def execute(self, context: bpy.types.Context) -> Status:
        assert Run.latest
        Run.latest.stop_and_keep()
        return {"FINISHED"}


class ImportResult(bpy.types.Operator):
    """Open a finished job folder in a new scene"""

    bl_idname = "longtake.import_result"
    bl_label = "Open Job Folder"
    bl_options = {"UNDO"}

    directory: StringProperty(name="Job Folder", subtype="DIR_PATH", options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Status:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> Status:
        return _open_result(self, context, _absolute(self.directory))


class ExportSplats(bpy.types.Operator, ExportHelper):
    """Save the selected splats, or all of the active shot, as a PLY file, with their edits, modifiers and transform"""

    bl_idname = "longtake.export_splats"
    bl_label = "Export Splats"

    filename_ext = ".ply"
    filter_glob: StringProperty(default="*.ply", options={"HIDDEN"})

    def execute(self, context: bpy.types.Context) -> Status:
        from .scene.splats import export_splats

        try:
            export_splats(context, _absolute(self.filepath))
        except (LongtakeError, OSError) as error:
            return fail(self, error)
        return {"FINISHED"}


CLASSES = [Reconstruct, Download, Cancel, StopAndKeep, ImportResult, ExportSplats]
