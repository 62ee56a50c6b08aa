"""What the panels share."""

import textwrap

import bpy
from bpy.types import Area, Context, Region, UILayout

CATEGORY = "Longtake"

_CHARACTER_WIDTH = 6.6  # pixels at a UI scale of 1, on average and a little over


class Sidebar(bpy.types.Panel):
    bl_category = CATEGORY
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"


def paragraph(layout: UILayout, context: Context, text: str, icon: str) -> None:
    """Blender's labels do not wrap."""
    width = (context.region.width / context.preferences.system.ui_scale - 75) / _CHARACTER_WIDTH
    column = layout.column(align=True)
    column.scale_y = 0.85
    for number, line in enumerate(textwrap.wrap(text, max(int(width), 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)


def redraw_panels() -> None:
    """Not the viewport itself, which may be slow to draw."""
    for region in (*_regions("VIEW_3D", "UI"), *_regions("PREFERENCES", "WINDOW")):
        region.tag_redraw()


def open_sidebar(area: Area) -> None:
    """At Longtake's tab, which can be chosen only once the sidebar has been drawn."""
    area.spaces.active.show_region_ui = True
    address = next(region for region in area.regions if region.type == "UI").as_pointer()

    def choose_tab() -> None:
        for region in (each for each in _regions("VIEW_3D", "UI") if each.as_pointer() == address):
            region.active_panel_category = CATEGORY
            region.tag_redraw()

    bpy.app.timers.register(choose_tab, first_interval=0.3)


def _regions(editor: str, kind: str) -> list[Region]:
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    return [region for area in areas if area.type == editor for region in area.regions if region.type == kind]
