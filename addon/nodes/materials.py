"""Materials that show colours as they are, whatever the lights."""

from collections.abc import Callable

import bpy
from bpy.types import Material

from . import display
from .graph import Graph, Value, math

_KEY = "longtake_material"
_KNEE = 0.0031308  # in linear light, where sRGB's straight part ends


def for_points() -> Material:
    return _material("Points", lambda graph: _emitting(_attribute(graph, "color")))


def for_srgb_splats() -> Material:
    """Blender blends what splats emit, so these emit encoded values, for the Raw view."""
    return _material("sRGB Splats", lambda graph: _emitting(_encoded(_attribute(graph, "radiance"))))


def for_cards(blend: str) -> Material:
    def shader(graph: Graph) -> Value:
        color, place = _attribute(graph, display.COLOR) | 0, _attribute(graph, display.PLACE)
        alpha = _attribute(graph, display.OPACITY, "Fac") * math("EXPONENT", place @ place * -0.5)
        light = _emitting(_decoded(color) if blend == "linear" else color)
        return graph.node("ShaderNodeMixShader", alpha, graph.node("ShaderNodeBsdfTransparent"), light)

    return _material("Cards" if blend == "linear" else "sRGB Cards", shader)


def _material(name: str, shader: Callable[[Graph], Value]) -> Material:
    if found := next((each for each in bpy.data.materials if each.get(_KEY) == name), None):
        return found
    material = bpy.data.materials.new(f"Longtake {name}")
    material[_KEY], material.cycles.emission_sampling = name, "NONE"
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    material.node_tree.nodes.clear()
    graph = Graph(material.node_tree)
    graph.add("ShaderNodeOutputMaterial", shader(graph))
    graph.arrange()
    return material


def _attribute(graph: Graph, name: str, output: str = "Color") -> Value:
    return Value(graph.add("ShaderNodeAttribute", attribute_name=name).outputs[output])


def _emitting(color: Value) -> Value:
    return color.graph.node("ShaderNodeEmission", color)


def _encoded(linear: Value) -> Value:
    return math("MINIMUM", 12.92 * linear, 1.055 * _power(linear | _KNEE, 1 / 2.4) - 0.055)


def _decoded(srgb: Value) -> Value:
    return math("MINIMUM", srgb / 12.92, _KNEE) + (_power((srgb + 0.055) / 1.055, 2.4) - _KNEE | 0)


def _power(color: Value, exponent: float) -> Value:
    return color.graph.node("ShaderNodeGamma", color, exponent)
