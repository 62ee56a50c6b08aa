"""Looking at a take, and compositing with it."""

from functools import partial

from bpy.props import BoolProperty, EnumProperty
from bpy.types import Context

from ..take import Kind
from ..tool import Tool
from ..work.errand import Errand
from .base import Errands, OnTake

SHOWN: dict[Kind, str] = {"splats": "Splats", "points": "Points", "path": "Path", "uncorrected": "Uncorrected"}


class MatchScene(OnTake, Tool):
    """Give this scene the footage's camera, size, frame rate, range and markers, and a view that suits splats"""

    bl_idname = "longtake.match_scene"
    bl_label = "Match Scene to Footage"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        from ..scene.settings import match_footage

        match_footage(context.scene, self.take(context))


class LookThrough(OnTake, Tool):
    """Make the tracked camera the scene's, and look through it"""

    bl_idname = "longtake.look_through"
    bl_label = "Look Through Camera"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        from ..scene.camera import look_through

        context.scene.camera = self.take(context).part("camera") or context.scene.camera
        look_through(context.window)


class Toggle(OnTake, Tool):
    """Show or hide it in the viewport"""

    bl_idname = "longtake.toggle"
    bl_label = "Show or Hide"
    bl_options = {"UNDO", "INTERNAL"}

    part: EnumProperty(items=[(kind, label, "") for kind, label in SHOWN.items()])

    def act(self, context: Context) -> None:
        objects = [obj for obj in self.take(context).parts(self.part) if obj.name in context.view_layer.objects]
        is_shown = not all(obj.hide_get() for obj in objects)
        for obj in objects:
            obj.hide_set(is_shown)


class ShowFootage(OnTake, Errands):
    """Undistort every frame, and put it behind the camera"""

    bl_idname = "longtake.show_footage"
    bl_label = "Show Footage"
    bl_options = {"UNDO"}

    def errands(self, context: Context) -> list[Errand]:
        from ..work import exports

        return [Errand(self.bl_label, partial(exports.show_footage, take=self.take(context)))]


class AddShadowCatcher(OnTake, Errands):
    """Fuse a mesh from the splats for CG to stand on, and render its shadows over the footage"""

    bl_idname = "longtake.add_shadow_catcher"
    bl_label = "Add Shadow Catcher"
    bl_options = {"UNDO"}
    needs_splats = needs_finish = True

    def errands(self, context: Context) -> list[Errand]:
        from ..work import exports

        return [Errand(self.bl_label, partial(exports.add_shadow_catcher, take=self.take(context)))]


class Composite(OnTake, Tool):
    """Choose what renders behind your own objects"""

    bl_idname = "longtake.composite"
    bl_label = "Composite"
    bl_options = {"UNDO"}

    over_footage: BoolProperty(name="Over Footage", description="With shadows; or else among the splats", default=True)

    def act(self, context: Context) -> None:
        from ..scene.catcher import set_compositing

        set_compositing(context.scene, self.take(context), self.over_footage)


CLASSES = [MatchScene, LookThrough, Toggle, ShowFootage, AddShadowCatcher, Composite]
