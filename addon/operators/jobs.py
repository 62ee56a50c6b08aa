"""Starting, queueing, stopping and resuming reconstructions."""

from pathlib import Path

import bpy
from bpy.props import CollectionProperty, IntProperty, StringProperty
from bpy.types import Context

from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.settings import Settings
from longtake.loger.checkpoint import TERMS

from ..backend import Run
from ..properties import HasRequest, absolute, job_folder, path_property, settings_of
from ..tool import Tool
from ..ui.text import open_sidebar
from ..work import unfinished
from ..work.desk import desk
from ..work.errand import Errand, follow
from .base import Errands


class _Reconstructing(Errands):
    bl_options = {"UNDO"}  # without REGISTER: adjusting the last operation would run it all again

    def errand(self, context: Context, video: Path, job: Path, settings: Settings, into: str = "NEW") -> Errand:
        from ..work.reconstruct import Reconstruction

        scene = context.scene.session_uid
        shared, left = scene if into == "CURRENT" else None, None if desk.errands else scene
        return Reconstruction(video, Job(job), settings, shared, self.is_clicked, left).errand()


class Reconstruct(HasRequest, _Reconstructing):
    """Solve the camera, train Gaussian splats and open the result"""

    bl_idname = "longtake.reconstruct"
    bl_label = "Reconstruct from video"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Longtake is already running")
        return not desk.errands

    def errands(self, context: Context) -> list[Errand]:
        if not self.filepath:
            raise InputError("Choose a video first.")
        settings = settings_of(self.properties)
        return [self.errand(context, absolute(self.filepath), job_folder(self), settings, self.into)]


class Enqueue(_Reconstructing):
    """Reconstruct the panel's videos one after another, once what is running has finished"""

    bl_idname = "longtake.enqueue"
    bl_label = "Add to Queue"

    def errands(self, context: Context) -> list[Errand]:
        request = context.window_manager.longtake
        jobs = request.jobs().items()
        return [self.errand(context, video, job, settings_of(request), request.into) for job, video in jobs]


class Resume(_Reconstructing):
    """Go on with this job, with the settings that it had"""

    bl_idname = "longtake.resume"
    bl_label = "Resume"

    directory: path_property("Job Folder", "DIR_PATH")

    def errands(self, context: Context) -> list[Errand]:
        job = Job(absolute(self.directory))
        video, settings = job.request()
        return [self.errand(context, video, job.root, settings)]


class Forget(Tool):
    """Take this job off the list. Its folder stays"""

    bl_idname = "longtake.forget"
    bl_label = "Forget"
    bl_options = {"INTERNAL"}

    directory: StringProperty()

    def act(self, context: Context) -> None:
        unfinished.mark(Path(self.directory), False)


class Drop(Tool):
    """Put these videos in Longtake's panel"""

    bl_idname = "longtake.drop"
    bl_label = "Reconstruct with Longtake"
    bl_options = {"INTERNAL"}

    directory: StringProperty(subtype="DIR_PATH", options={"SKIP_SAVE"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"SKIP_SAVE"})

    def act(self, context: Context) -> None:
        request = context.window_manager.longtake
        request.filepath, *others = (str(Path(self.directory, each.name)) for each in self.files)
        for path in others:
            request.others.add().name = path
        if context.area:
            open_sidebar(context.area)


class DropHandler(bpy.types.FileHandler):
    bl_idname = "LONGTAKE_FH_video"
    bl_label = Drop.bl_label
    bl_import_operator = Drop.bl_idname
    bl_file_extensions = ".mp4;.mov;.m4v;.mkv;.webm;.mts;.m2ts;.avi"

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return bool(context.area and context.area.type == "VIEW_3D")


class Download(Errands):
    bl_idname = "longtake.download"
    bl_label = "Download LoGeR"
    bl_description = TERMS.removesuffix(".")

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Allow online access in Preferences > System > Network")
        return bpy.app.online_access

    def errands(self, context: Context) -> list[Errand]:
        return [Errand(self.bl_label, lambda emit: follow(Run("download", "--yes"), emit), changes_file=False)]


class Cancel(Tool):
    """Stop at once. A reconstruction can be resumed, and repeats at most a minute of training"""

    bl_idname = "longtake.cancel"
    bl_label = "Cancel"

    position: IntProperty(name="Position", description="In the queue; 0 is running", min=0, options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(desk.errands)

    def act(self, context: Context) -> None:
        if self.position < len(desk.errands):
            desk.cancel(self.position)


class StopAndKeep(Tool):
    """Stop training and keep the splats as they are. Resuming goes on from there"""

    bl_idname = "longtake.stop_and_keep"
    bl_label = "Stop and Keep"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("There are no splats yet")
        return bool(desk.run and desk.run.can_keep and not desk.run.cancelled)

    def act(self, context: Context) -> None:
        assert desk.run
        desk.run.stop_and_keep()


CLASSES = [Reconstruct, Enqueue, Resume, Forget, Drop, DropHandler, Download, Cancel, StopAndKeep]
