"""Opening job folders, and exporting."""

from functools import partial

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event
from bpy_extras.io_utils import ExportHelper

from longtake.job.folder import Job

from ..properties import INTO, MAY_BE_RELATIVE, absolute, path_property
from ..tool import Status, Tool
from ..work.errand import Errand
from .base import Errands, OnTake

SPLAT_FORMATS = {
    ".ply": ("PLY", "The usual 3DGS layout, which every viewer reads"),
    ".spz": ("SPZ", "A tenth of the size, for the web and phones"),
    ".usdc": ("USD", "A Gaussian particle field"),
}


class _Browsing:
    def invoke(self, context: Context, event: Event) -> Status:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class ImportResult(_Browsing, Tool):
    """Open a finished job folder"""

    bl_idname = "longtake.import_result"
    bl_label = "Open Job Folder"
    bl_options = {"UNDO"}

    directory: path_property("Job Folder", "DIR_PATH")
    into: INTO

    def act(self, context: Context) -> None:
        from ..scene import open_result

        open_result(Job(absolute(self.directory)), context.window, context.scene if self.into == "CURRENT" else None)


class ExportSplats(ExportHelper, Errands):
    """Save the selected splats, or all of the shot, with their edits, modifiers and transform"""

    bl_idname = "longtake.export_splats"
    bl_label = "Export Splats"
    needs_backend = False  # not for every format

    filepath: StringProperty(name="File Path", subtype="FILE_PATH", options=MAY_BE_RELATIVE)  # kept for the next time
    filter_glob: StringProperty(default="*.ply;*.spz;*.usd*", options={"HIDDEN"})
    filename_ext: EnumProperty(
        name="Format", items=[(key, *texts) for key, texts in SPLAT_FORMATS.items()], options={"SKIP_SAVE"}
    )
    blend: EnumProperty(
        name="Blending",
        description="How the program that opens the file blends colours",
        items=[
            ("auto", "As Trained", "Unchanged; but sRGB in an SPZ file, which is for viewers"),
            ("srgb", "Other Viewers", "Refitted to blending in sRGB, as nearly all viewers do"),
            ("linear", "Blender", "Refitted to blending in linear light, if they were not trained so"),
        ],
        options={"SKIP_SAVE"},
    )

    def errands(self, context: Context) -> list[Errand]:
        from ..scene.edited import chosen_splats
        from ..work import exports

        path = absolute(self.filepath)
        blend = self.blend if self.blend != "auto" else "srgb" if path.suffix.lower() == ".spz" else ""
        steps = partial(exports.splats, objects=chosen_splats(context), path=path, blend=blend)
        return [Errand(path.name, steps, changes_file=False)]


class _ExportSolve(_Browsing, OnTake, Errands):
    kind = ""

    def errands(self, context: Context) -> list[Errand]:
        from ..work import exports

        steps = partial(exports.solve, take=self.take(context), path=absolute(self.directory), kind=self.kind)
        return [Errand(self.bl_label, steps, changes_file=False)]

    def invoke(self, context: Context, event: Event) -> Status:
        footage = self.take(context).footage
        self.directory = str(footage.with_name(f"{footage.stem}_{self.kind}"))
        return super().invoke(context, event)


class ExportColmap(_ExportSolve):
    """Save the undistorted keyframes, their cameras and the points to a new folder, for other trainers"""

    bl_idname = "longtake.export_colmap"
    bl_label = "Export COLMAP Data Set"
    kind = "colmap"

    directory: path_property("Folder", "DIR_PATH")


class ExportPlates(_ExportSolve):
    """Save every frame undistorted to a new folder, with ST maps to and from the footage"""

    bl_idname = "longtake.export_plates"
    bl_label = "Export Plates"
    kind = "plates"

    directory: path_property("Folder", "DIR_PATH")


CLASSES = [ImportResult, ExportSplats, ExportColmap, ExportPlates]
