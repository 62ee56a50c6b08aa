"""The panels for the take in the scene: inspect, edit, composite and export."""

from contextlib import suppress

from bpy.types import Context, UILayout

from longtake.job.events import duration
from longtake.job.folder import REPORT_PAGE

from ..nodes.stack import FOR_SHOW, Layer, layers
from ..operators.editing import EDITS
from ..operators.files import SPLAT_FORMATS
from ..operators.viewing import SHOWN
from ..take import FOOTAGE, JOB, Take
from .text import Sidebar, paragraph

_ICONS = {"filter": "FILTER", "floaters": "PARTICLES", "grade": "COLOR"}
_FACTS = {
    "Solved": "{frames_solved:,} of {frames:,} frames",
    "Geometry": "{engine}",
    "Splats": "{gaussians:,}",
    "Held Out": "{holdout_psnr:.1f} dB",
    "Took": "{took}",
}
_ENGINES = {"sfm": "SfM", "loger": "LoGeR", "colmap": "Supplied"}


class _OfTake(Sidebar):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(Take.of(context))

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        self.fill(self.layout, context, Take.of(context))


class Inspect(_OfTake):
    bl_idname = "LONGTAKE_PT_inspect"
    bl_label = "Inspect"

    def fill(self, layout: UILayout, context: Context, take: Take) -> None:
        camera = take.part("camera")
        if camera and context.scene.camera != camera:
            layout.operator("longtake.match_scene", icon="SCENE_DATA")
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for kind, label in SHOWN.items():
            if objects := take.parts(kind):
                is_shown = any(obj.visible_get() for obj in objects)
                icon = "HIDE_OFF" if is_shown else "HIDE_ON"
                grid.operator("longtake.toggle", text=label, icon=icon, depress=is_shown).part = kind
        for layer in layers(take.parts("points", "splats", shot=take.shot), "confidence", *FOR_SHOW):
            _controls(layout, layer)
        column = layout.column(align=True)
        column.operator("longtake.look_through", icon="VIEW_CAMERA")
        if camera and (backgrounds := camera.data.background_images):
            layout.prop(backgrounds[-1], "alpha", text="Footage", slider=True)
            layout.row().prop(backgrounds[-1], "display_depth", expand=True)
        else:
            column.operator("longtake.show_footage", icon="FILE_MOVIE")
        header, body = layout.panel("LONGTAKE_Report", default_closed=True)
        header.label(text="Report", icon="ERROR" if take.report.get("warnings") else "NONE")
        if body:
            _report(body, context, take)


def _report(layout: UILayout, context: Context, take: Take) -> None:
    report, facts = take.report, layout.column(align=True)
    with suppress(KeyError):
        report |= {"engine": _ENGINES[report["engine"]], "took": duration(sum(report["seconds"].values()))}
    for label, form in _FACTS.items():
        with suppress(KeyError):  # as when no frames were held out
            text, row = form.format_map(report), facts.split(factor=0.4)
            row.label(text=label)
            row.label(text=text)
    for scale in report.get("scale", [])[take.shot :][:1]:
        paragraph(layout, context, scale, "DRIVER_DISTANCE")
    for warning in report.get("warnings", []):
        paragraph(layout, context, warning, "ERROR")
    layout.prop(take.root, f'["{JOB}"]', text="Job Folder")
    layout.prop(take.root, f'["{FOOTAGE}"]', text="Footage")
    column = layout.column(align=True)
    column.operator("wm.path_open", text="Open Report", icon="TEXT").filepath = str(take.job / REPORT_PAGE)
    column.operator("longtake.match_scene", icon="SCENE_DATA")


class Edit(_OfTake):
    bl_idname = "LONGTAKE_PT_edit"
    bl_label = "Edit"

    def fill(self, layout: UILayout, context: Context, take: Take) -> None:
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("longtake.crop", text="Crop Box", icon="CUBE").shape = "BOX"
        row.operator("longtake.crop", text="Crop Sphere", icon="SPHERE").shape = "SPHERE"
        row = column.row(align=True)
        for kind, (label, _) in EDITS.items():
            row.operator("longtake.add_edit", text=label, icon=_ICONS[kind]).kind = kind
        for layer in layers(take.parts("splats", "points", shot=take.shot), "crop_box", "crop_sphere", *EDITS):
            _edit(layout, layer)
        layout.operator("longtake.retrain", icon="FILE_REFRESH")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("longtake.set_ground", icon="MESH_GRID")
        row.operator("longtake.set_scale", icon="DRIVER_DISTANCE")
        column.operator("longtake.bake", icon="OBJECT_ORIGIN")


def _edit(layout: UILayout, layer: Layer) -> None:
    box = layout.box()
    header = box.row(align=True)
    header.use_property_split = False
    if layer.node:
        header.prop(layer.node, "mute", text="", invert_checkbox=True)
    header.label(text=layer.kind.replace("_", " ").title())
    header.operator("longtake.remove_edit", text="", icon="X", emboss=False).name = layer.tree.name
    if layer.node and not layer.node.mute:
        _controls(box, layer)


def _controls(layout: UILayout, layer: Layer) -> None:
    column = layout.column(align=True)
    for socket in (each for each in layer.controls if each.type != "MATERIAL"):
        column.prop(socket, "default_value", text=socket.name)


class Composite(_OfTake):
    bl_idname = "LONGTAKE_PT_composite"
    bl_label = "Composite"

    def fill(self, layout: UILayout, context: Context, take: Take) -> None:
        proxy = take.part("proxy", take.shot)
        text = "Rebuild Shadow Catcher" if proxy else "Add Shadow Catcher"
        layout.operator("longtake.add_shadow_catcher", text=text, icon="MOD_REMESH")
        if not proxy:
            return
        row = layout.row(align=True)
        for text, is_on in {"Over Footage": True, "Among Splats": False}.items():
            row.operator("longtake.composite", text=text, depress=proxy.visible_camera == is_on).over_footage = is_on


class Export(Sidebar):
    bl_idname = "LONGTAKE_PT_export"
    bl_label = "Export"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        column = self.layout.column(align=True)
        row = column.row(align=True)
        for suffix, (label, _) in SPLAT_FORMATS.items():
            button = row.operator("longtake.export_splats", text=label, icon="EXPORT")
            button.filename_ext, button.blend = suffix, "srgb" if suffix == ".ply" else "auto"
        column.operator("longtake.export_colmap", text="COLMAP Data Set", icon="OUTLINER_OB_CAMERA")
        column.operator("longtake.export_plates", text="Plates and ST Maps", icon="RENDERLAYERS")


CLASSES = [Inspect, Edit, Composite, Export]
