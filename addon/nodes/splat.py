"""The attributes that make a point a splat: their names, and their values as fields."""

import bpy

from longtake.formats.harmonics import CONSTANT_HARMONIC, MAX_DEGREE

from .graph import Graph, Value

IS_NATIVE = bpy.app.version >= (5, 3)  # whether Blender draws splats by itself

BASE = "radiance:base"  # the first harmonic's three coefficients, and the opacity
BASE_TYPE = "FLOAT4" if IS_NATIVE else "FLOAT_COLOR"
HIGHER = [f"radiance:sh_{number}" for number in range((MAX_DEGREE + 1) ** 2 - 1)]
SUPPORT = "support"


def scale(graph: Graph) -> Value:
    return graph.attribute("scale", "FLOAT_VECTOR")


def opacity(graph: Graph) -> Value:
    return graph.outputs("FunctionNodeSeparateColor", graph.attribute(BASE, "FLOAT_COLOR"))["Alpha"]


def mean_color(graph: Graph) -> Value:
    """In sRGB, over all directions."""
    return graph.attribute(BASE, "FLOAT_COLOR") * CONSTANT_HARMONIC + 0.5


def with_mean_color(graph: Graph, splats: Value, color: Value) -> Value:
    base = graph.node("FunctionNodeCombineColor", *((color - 0.5) / CONSTANT_HARMONIC), opacity(graph))
    return graph.stored(splats, BASE, base, "FLOAT_COLOR")  # as FLOAT4, the node would drop the opacity
