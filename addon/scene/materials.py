"""Materials that show an attribute's colour as it is, whatever the lights."""

from collections.abc import Callable

import bpy
from bpy.types import Material, NodeSocket, NodeTree


def glowing(name: str, attribute: str, convert: Callable[[NodeTree, NodeSocket], NodeSocket] | None = None) -> Material:
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()
    source = tree.nodes.new("ShaderNodeAttribute")
    source.attribute_name = attribute
    color = convert(tree, source.outputs["Color"]) if convert else source.outputs["Color"]
    _node(tree, "ShaderNodeOutputMaterial", _node(tree, "ShaderNodeEmission", color))
    material.cycles.emission_sampling = "NONE"
    return material


def srgb_encoded(tree: NodeTree, linear: NodeSocket) -> NodeSocket:
    """The sRGB curve as min(12.92 x, 1.055 max(x, knee) ^ (1 / 2.4) - 0.055)."""

    def math(operation: str, first: NodeSocket, *others: NodeSocket | float) -> NodeSocket:
        values = (each if isinstance(each, NodeSocket) else (each,) * 3 for each in others)
        return _node(tree, "ShaderNodeVectorMath", first, *values, operation=operation)

    curve = _node(tree, "ShaderNodeGamma", math("MAXIMUM", linear, 0.0031308), 1 / 2.4)
    return math("MINIMUM", math("MULTIPLY_ADD", curve, 1.055, -0.055), math("MULTIPLY", linear, 12.92))


def _node(tree: NodeTree, kind: str, *inputs: object, **settings: str) -> NodeSocket | None:
    """Add a node to the right of the others, and return its first output."""
    node = tree.nodes.new(kind)
    node.location.x = 200 * (len(tree.nodes) - 1)
    for name, value in settings.items():
        setattr(node, name, value)
    for socket, given in zip(node.inputs, inputs, strict=False):
        if isinstance(given, NodeSocket):
            tree.links.new(given, socket)
        else:
            socket.default_value = given
    return next(iter(node.outputs), None)
