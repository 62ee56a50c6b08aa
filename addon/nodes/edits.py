"""The edits, each a node group whose inputs are the artist's controls."""

from . import splat
from .graph import Graph, Value, control, group, math

_SHAPE = control("Object", "Move, turn and scale this to choose what stays")
_INVERT = control("Bool", "Remove what is inside instead")
_SHARE = {"min_value": 0.0, "max_value": 1.0, "subtype": "FACTOR"}
_LUMA = 0.2126, 0.7152, 0.0722
_GAMMA = 2.2  # near enough to sRGB's curve to turn a gain in light into a gain in encoded values
_MIDDLE_GREY = 0.46  # encoded


@group
def crop_box(graph: Graph, cloud: Value, shape: Value = _SHAPE, invert: Value = _INVERT) -> Value:
    """Keep what is inside a box"""
    x, y, z = math("ABSOLUTE", _place_in(graph, shape))
    return _cropped(graph, cloud, x | y | z, invert)


@group
def crop_sphere(graph: Graph, cloud: Value, shape: Value = _SHAPE, invert: Value = _INVERT) -> Value:
    """Keep what is inside a sphere"""
    return _cropped(graph, cloud, math("LENGTH", _place_in(graph, shape)), invert)


def _place_in(graph: Graph, shape: Value) -> Value:
    own_from_shape = graph.outputs("GeometryNodeObjectInfo", shape, transform_space="RELATIVE")["Transform"]
    shape_from_own = graph.node("FunctionNodeInvertMatrix", own_from_shape)
    return graph.node("FunctionNodeTransformPoint", graph.node("GeometryNodeInputPosition"), shape_from_own)


def _cropped(graph: Graph, cloud: Value, distance: Value, invert: Value) -> Value:
    return graph.without(cloud, graph.node("FunctionNodeBooleanMath", distance > 1, invert, operation="XOR"))


@group
def filter(
    graph: Graph,
    splats: Value,
    least_opacity: Value = control("Float", "Remove fainter splats", 0.02, **_SHARE),
    largest_size: Value = control("Float", "Remove splats with a longer axis", 100, min_value=0, subtype="DISTANCE"),
    needle_ratio: Value = control("Float", "Remove splats this many times as long as they are wide", 50, min_value=1),
) -> Value:
    """Remove faint, large and needle-shaped splats"""
    x, y, z = splat.scale(graph)
    longest, second = x | y | z, math("MINIMUM", x, y) | math("MINIMUM", x | y, z)
    is_faint = splat.opacity(graph) < least_opacity
    return graph.without(splats, is_faint | (longest > largest_size) | (longest > second * needle_ratio))


@group
def floaters(
    graph: Graph,
    splats: Value,
    least_support: Value = control("Float", "Remove splats with less surface around them", 0.05, **_SHARE),
) -> Value:
    """Remove splats that hang in the air, far from any surface"""
    support = graph.outputs("GeometryNodeInputNamedAttribute", splat.SUPPORT)
    return graph.without(splats, (support["Attribute"] < least_support) * support["Exists"])


@group
def confidence(
    graph: Graph, points: Value, confidence: Value = control("Float", "Hide less certain points", 0, **_SHARE)
) -> Value:
    """Remove points that the solver was unsure of"""
    return graph.without(points, graph.attribute("confidence") < confidence)


@group
def grade(
    graph: Graph,
    splats: Value,
    exposure: Value = control("Float", "In stops", 0, min_value=-10, max_value=10),
    contrast: Value = control("Float", "Around middle grey", 1, min_value=0, max_value=4),
    saturation: Value = control("Float", "0 is black and white", 1, min_value=0, max_value=4),
    tint: Value = control("Color", "The colour that white becomes", (1, 1, 1, 1)),
) -> Value:
    """Change the colours, from every side alike"""
    light = tint * math("POWER", 2, exposure)
    gain = graph.node("ShaderNodeCombineXYZ", *(channel ** (1 / _GAMMA) for channel in light)) * contrast

    # Linear in the colour, so that it holds for each harmonic by itself.
    primaries = (gain * each for each in ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
    columns = (each * saturation + each @ _LUMA * (1 - saturation) for each in primaries)
    mixing = graph.node("FunctionNodeCombineMatrix", *(entry for column in columns for entry in (*column, 0)))

    def graded(color: Value) -> Value:
        return graph.node("FunctionNodeTransformDirection", color, mixing)

    splats = splat.with_mean_color(graph, splats, graded(splat.mean_color(graph)) + _MIDDLE_GREY * (1 - contrast))
    for name in splat.HIGHER:
        splats = graph.stored(splats, name, graded(graph.attribute(name, "FLOAT_VECTOR")), "FLOAT_VECTOR")
    return splats
