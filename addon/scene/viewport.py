"""A modifier that thins splats in the viewport and leaves renders whole.

A splat that is smaller than the modifier's Size survives by chance, in proportion to its area, and grows to that size.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

MOST_SPLATS = 2_000_000  # in the viewport
_NAME = "Light Viewport"
_SAMPLES = 20_000  # of each object


def lighten(objects: Sequence[bpy.types.Object], sizes: Sequence[np.ndarray]) -> None:
    """If they hold too many splats. `sizes` are from `sample_sizes`."""
    counts = [len(obj.data.attributes["scale"].data) for obj in objects]
    if sum(counts) <= MOST_SPLATS:
        return
    least, most = np.quantile(np.concatenate(sizes), [0.01, 1])
    limits = np.geomspace(least, most, 200)[:, None]
    kept = sum(n * np.minimum((each / limits) ** 2, 1).mean(1) for n, each in zip(counts, sizes, strict=True) if n)
    tree = _thinning(float(np.interp(-MOST_SPLATS, -kept, limits[:, 0])))
    for obj in objects:
        modifier = obj.modifiers.new(_NAME, "NODES")
        modifier.node_group, modifier.show_render = tree, False


def sample_sizes(log_scales: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.exp(log_scales[:: len(log_scales) // _SAMPLES + 1]), axis=1)


@contextmanager
def whole(objects: Sequence[bpy.types.Object]) -> Iterator[None]:
    """Evaluate them unthinned, even if the modifier has been renamed."""
    modifiers = [each for obj in objects for each in obj.modifiers if each.type == "NODES" and each.show_viewport]
    modifiers = [each for each in modifiers if each.node_group and each.node_group.get("longtake_thins")]
    for each in modifiers:
        each.show_viewport = False
    try:
        yield
    finally:
        for each in modifiers:
            each.show_viewport = True


def _thinning(size: float) -> bpy.types.NodeTree:
    tree = bpy.data.node_groups.new(_NAME, "GeometryNodeTree")
    tree.is_modifier = tree["longtake_thins"] = True
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Splats", in_out=direction, socket_type="NodeSocketGeometry")
    socket = tree.interface.new_socket("Size", socket_type="NodeSocketFloat", description="Smaller splats are thinned")
    socket.default_value, socket.min_value = size, 0.0

    def node(kind: str, inputs: dict[Any, object], **settings: object) -> bpy.types.NodeOutputs:
        added = tree.nodes.new(kind)
        added.location.x = 200 * len(tree.nodes)
        for name, value in settings.items():
            setattr(added, name, value)
        for name, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, added.inputs[name])
            else:
                added.inputs[name].default_value = value
        return added.outputs

    given = node("NodeGroupInput", {})
    scale = node("GeometryNodeInputNamedAttribute", {"Name": "scale"}, data_type="FLOAT_VECTOR")["Attribute"]
    length = node("ShaderNodeVectorMath", {0: scale}, operation="LENGTH")["Value"]
    shortfall = node("ShaderNodeMath", {0: given["Size"], 1: length}, operation="DIVIDE")[0]
    growth = node("ShaderNodeMath", {0: shortfall, 1: 1.0}, operation="MAXIMUM")[0]
    chance = node("ShaderNodeMath", {0: growth, 1: -2.0}, operation="POWER")[0]
    survives = node("FunctionNodeRandomValue", {"Probability": chance}, data_type="BOOLEAN")["Value"]
    kept = node("GeometryNodeSeparateGeometry", {"Geometry": given["Splats"], "Selection": survives})["Selection"]
    grown = node("ShaderNodeVectorMath", {0: scale, "Scale": growth}, operation="SCALE")["Vector"]
    stored = {"Geometry": kept, "Name": "scale", "Value": grown}
    node("NodeGroupOutput", {0: node("GeometryNodeStoreNamedAttribute", stored, data_type="FLOAT_VECTOR")[0]})
    return tree
