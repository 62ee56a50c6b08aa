"""The point cloud, with attributes `color` and `confidence`."""

import bpy
import numpy as np

from longtake.formats.points import Points

from ..nodes import display, edits, materials
from ..nodes.stack import Layer
from . import attributes
from .keys import Timing

ONLY_LAYERS = ("confidence", "dots")  # those that splats do not share

_RADIUS = 0.01


def cloud(name: str, points: Points) -> attributes.Cloud:
    data = attributes.new_cloud(name, len(points))
    attributes.write(data, "position", "FLOAT_VECTOR", points.positions)
    attributes.write(data, "color", "BYTE_COLOR", np.column_stack([points.colors / 255, np.ones(len(points))]))
    attributes.write(data, "confidence", "FLOAT", points.confidence)
    attributes.write(data, "radius", "FLOAT", np.full(len(points), _RADIUS))
    data.materials.append(materials.for_points())
    return data


def read(data: attributes.Cloud) -> Points:
    if not attributes.count(data):
        return Points.none()
    colors = (attributes.read(data, "color")[:, :3] * 255).round().astype(np.uint8)
    return Points(attributes.read(data, "position"), colors, attributes.read(data, "confidence")[:, 0])


def dress(obj: bpy.types.Object) -> None:
    Layer.new(edits.confidence()).put_on([obj])
    if obj.type == "MESH":
        Layer.new(display.dots(), Material=materials.for_points()).put_on([obj])


def give_way(obj: bpy.types.Object, timing: Timing) -> None:
    """To the splats: for good in renders, and in the viewport until the artist shows them again."""
    if obj.animation_data:
        timing.key(obj, "hide_render", np.array([True]))
    obj.hide_render = True
    for view_layer in (each for scene in obj.users_scene for each in scene.view_layers):
        view_layer.update()
        if obj.name in view_layer.objects:
            obj.hide_set(True, view_layer=view_layer)
