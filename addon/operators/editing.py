"""Cleaning up a take, and placing it."""

from collections.abc import Iterator
from functools import partial

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Event

from ..nodes.stack import Layer
from ..tool import Status, Tool
from ..work.errand import Errand
from .base import Errands, OnTake

EDITS = {
    "filter": ("Filter", "Remove faint, large and needle-shaped splats"),
    "floaters": ("Floaters", "Remove splats that hang in the air"),
    "grade": ("Grade", "Change exposure, contrast, saturation and tint"),
}


class _InObjectMode(OnTake):
    @classmethod
    def obstacles(cls, context: Context) -> Iterator[str]:
        yield from super().obstacles(context)
        if context.mode != "OBJECT":
            yield "Leave Edit Mode first"


class Crop(_InObjectMode, Tool):
    """Keep what is inside a shape that you can move, turn and scale, or else remove it"""

    bl_idname = "longtake.crop"
    bl_label = "Crop"
    bl_options = {"UNDO"}

    shape: EnumProperty(name="Shape", items=[("BOX", "Box", ""), ("SPHERE", "Sphere", "")])

    def act(self, context: Context) -> None:
        from ..scene.editing import add_crop

        empty = add_crop(self.take(context), self.shape)
        for obj in context.selected_objects:
            obj.select_set(False)
        if empty.name in context.view_layer.objects:
            empty.select_set(True)
            context.view_layer.objects.active = empty


class AddEdit(_InObjectMode, Tool):
    bl_idname = "longtake.add_edit"
    bl_label = "Add Edit"
    bl_options = {"UNDO"}
    needs_splats = True

    kind: EnumProperty(name="Kind", items=[(kind, *texts) for kind, texts in EDITS.items()])

    @classmethod
    def description(cls, context: Context, properties: bpy.types.OperatorProperties) -> str:
        return EDITS[properties.kind][1]

    def act(self, context: Context) -> None:
        from ..scene.editing import add_edit

        add_edit(self.take(context), self.kind)


class RemoveEdit(OnTake, Tool):
    """Take this edit away, and bring back what it removed"""

    bl_idname = "longtake.remove_edit"
    bl_label = "Remove Edit"
    bl_options = {"UNDO", "INTERNAL"}

    name: StringProperty(description="Its node tree's")

    def act(self, context: Context) -> None:
        from ..scene.editing import remove_edit

        remove_edit(self.take(context), Layer(bpy.data.node_groups[self.name]))


class Retrain(_InObjectMode, Errands):
    """Train the edited splats again, so that they close the gaps. What you removed is then gone from them for good"""

    bl_idname = "longtake.retrain"
    bl_label = "Retrain"
    bl_options = {"UNDO"}
    needs_splats = needs_finish = True

    steps: IntProperty(name="Steps", description="0 leaves it to the job", min=0, options={"SKIP_SAVE"})

    def errands(self, context: Context) -> list[Errand]:
        from ..work.retrain import retrain

        return [Errand(self.bl_label, partial(retrain, take=self.take(context), steps=self.steps))]


class SetGround(OnTake, Tool):
    """Level the scene on the points selected in Edit Mode, or on three selected objects"""

    bl_idname = "longtake.set_ground"
    bl_label = "Set Ground"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        from ..scene import placing

        placing.set_ground(self.take(context), placing.selected_places(context))
        _leave_edit_mode(context)


class SetScale(OnTake, Tool):
    """Scale the scene by the real distance between two points selected in Edit Mode, or two selected objects"""

    bl_idname = "longtake.set_scale"
    bl_label = "Set Scale"
    bl_options = {"UNDO"}

    distance: FloatProperty(name="Real Distance", default=1, min=1e-4, subtype="DISTANCE")

    def invoke(self, context: Context, event: Event) -> Status:
        from ..scene import placing

        status = self.attempt(lambda: setattr(self, "distance", placing.span(placing.selected_places(context))))
        return context.window_manager.invoke_props_dialog(self) if "FINISHED" in status else status

    def act(self, context: Context) -> None:
        from ..scene import placing

        placing.rescale(self.take(context), self.distance / placing.span(placing.selected_places(context)))
        _leave_edit_mode(context)


def _leave_edit_mode(context: Context) -> None:
    """Its undo steps do not hold transforms."""
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


class Bake(_InObjectMode, Tool):
    """Apply the transform to the splats. Blender's own Apply moves their centres without turning them"""

    bl_idname = "longtake.bake"
    bl_label = "Bake Transform"
    bl_options = {"UNDO"}
    needs_splats = needs_finish = True

    def act(self, context: Context) -> None:
        from ..scene.placing import bake

        context.view_layer.update()
        bake(self.take(context))


CLASSES = [Crop, AddEdit, RemoveEdit, Retrain, SetGround, SetScale, Bake]
