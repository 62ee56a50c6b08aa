"""Adding edits to the shot that shows, and taking them away."""

import bpy
import numpy as np
from bpy.types import Object

from longtake.formats.poses import transform

from ..nodes import edits
from ..nodes.stack import Layer, layers
from ..take import Take
from . import attributes, floaters
from .building import part_name

_CROPS = {"BOX": (edits.crop_box, "CUBE"), "SPHERE": (edits.crop_sphere, "SPHERE")}
_SAMPLES = 10_000
_CORE = 0.1, 0.9  # the quantiles that a new crop spans


def add_crop(take: Take, shape: str) -> Object:
    """Returns the empty that shapes it, which starts around most of the scene."""
    group, display_type = _CROPS[shape]
    clouds = take.parts("splats", "points", shot=take.shot)
    empty = take.add("crop", f"{part_name(take, take.shot)} Crop", None, take.shot)
    empty.empty_display_type, empty.show_in_front = display_type, True
    if len(places := np.vstack([_some_places(take, obj) for obj in clouds])):
        low, high = np.quantile(places, _CORE, axis=0)
        margin, radii = (high - low).max() / 20, (high - low) / 2
        empty.location, empty.scale = (low + high) / 2, margin + (radii if shape == "BOX" else np.full(3, radii.max()))
    Layer.new(group(), Shape=empty).put_on(clouds)
    return empty


def _some_places(take: Take, obj: Object) -> np.ndarray:
    places = attributes.read(obj.data, "position")
    root_from_own = take.root.matrix_world.inverted_safe() @ obj.matrix_world
    return transform(np.array(root_from_own), places[:: len(places) // _SAMPLES + 1])


def add_edit(take: Take, kind: str) -> None:
    """A filter, floaters or grade."""
    blocks = take.parts("splats", shot=take.shot)
    if kind == "floaters":
        floaters.measure(blocks)
    if kind == "grade" or not layers(blocks, kind):
        Layer.new(getattr(edits, kind)()).put_on(blocks)


def remove_edit(take: Take, layer: Layer) -> None:
    """With its crop empty, but not an object of the artist's own."""
    shapes = [each.default_value for each in layer.controls if each.type == "OBJECT"]
    layer.remove()
    bpy.data.batch_remove([obj for obj in take.parts("crop") if obj in shapes and obj.users == 1])
