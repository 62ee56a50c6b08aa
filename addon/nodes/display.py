"""Node groups that change how a cloud is drawn, and nothing that is exported."""

from longtake.formats import harmonics

from . import splat
from .graph import Graph, Value, control, group, math

COLOR, OPACITY, PLACE = "card_color", "card_opacity", "card_place"  # what a card's material reads

_REACH = 3.0  # of a card from its centre, in standard deviations
_STEEPEST = 0.3  # the cosine of the angle from the camera's axis past which cards start to turn
_DOT = 0.01
_MATERIAL = control("Material", "What colours it")


@group
def light_viewport(
    graph: Graph,
    splats: Value,
    size: Value = control("Float", "Smaller splats are thinned", min_value=0, subtype="DISTANCE"),
) -> Value:
    """A smaller splat survives by chance, in proportion to its area, and grows to that size"""
    growth = size / math("LENGTH", splat.scale(graph)) | 1
    is_dropped = graph.node("FunctionNodeRandomValue", 1 - growth**-2, data_type="BOOLEAN")
    return graph.stored(graph.without(splats, is_dropped), "scale", splat.scale(graph) * growth, "FLOAT_VECTOR")


@group
def dots(graph: Graph, cloud: Value, material: Value = _MATERIAL) -> Value:
    """Draw a mesh's vertices as points"""
    points = graph.node("GeometryNodeMeshToPoints", cloud, Radius=graph.attribute("radius"))
    return graph.node("GeometryNodeSetMaterial", points, Material=material)


@group
def cards(
    graph: Graph,
    splats: Value,
    material: Value = _MATERIAL,
    dots: Value = control("Bool", "In the viewport, draw dots, which are quick and look the same from every side"),
) -> Value:
    """Draw each splat as a card that faces the scene's camera"""
    wants_dots = dots * graph.node("GeometryNodeIsViewport")
    shown = graph.node(
        "GeometryNodeSwitch", wants_dots, _cards(graph, splats), _dots(graph, splats), input_type="GEOMETRY"
    )
    return graph.node("GeometryNodeSetMaterial", shown, Material=material)


def _cards(graph: Graph, splats: Value) -> Value:
    scene_camera, position = graph.node("GeometryNodeInputActiveCamera"), graph.node("GeometryNodeInputPosition")
    camera = graph.outputs("GeometryNodeObjectInfo", scene_camera, transform_space="RELATIVE")
    ray = math("NORMALIZE", position - camera["Location"])
    color = splat.mean_color(graph)
    for name, weight in zip(splat.HIGHER, harmonics.basis(*ray)[1:], strict=True):
        color = math("MULTIPLY_ADD", graph.attribute(name, "FLOAT_VECTOR"), weight, color)

    card = graph.node("GeometryNodeMeshGrid", 2 * _REACH, 2 * _REACH, 2, 2)
    card = graph.stored(card, PLACE, position, "FLOAT_VECTOR")
    mesh, number = graph.outputs(
        "GeometryNodeDuplicateElements", card, Amount=_count(graph, splats), domain="FACE"
    ).values()

    def of_its_splat(field: Value, data_type: str = "FLOAT_VECTOR") -> Value:
        return graph.node("GeometryNodeSampleIndex", splats, field, number, data_type=data_type)

    (x, y, _), (first, second) = position, map(of_its_splat, _axes(graph, ray, camera["Rotation"]))
    mesh = graph.node("GeometryNodeSetPosition", mesh, Position=of_its_splat(position) + x * first + y * second)
    mesh = graph.stored(mesh, COLOR, of_its_splat(color), "FLOAT_VECTOR", "FACE")
    return graph.stored(mesh, OPACITY, of_its_splat(splat.opacity(graph), "FLOAT"), "FLOAT", "FACE")


def _axes(graph: Graph, ray: Value, camera_turn: Value) -> tuple[Value, Value]:
    """Two vectors that span the splat's outline along `ray`: the Cholesky factor of its covariance there.

    They lie parallel to the picture, so that cards overlap in the order in which training sorted their splats.
    """

    def turned(vector: object, turn: Value) -> Value:
        return graph.node("FunctionNodeRotateVector", vector, turn)

    forward = turned((0, 0, -1), camera_turn)
    right = math("NORMALIZE", math("CROSS_PRODUCT", ray, turned((0, 1, 0), camera_turn)))
    up = math("CROSS_PRODUCT", right, ray)
    unturn = graph.node("FunctionNodeInvertRotation", graph.attribute("rotation", "QUATERNION"))
    across, along = (turned(each, unturn) * splat.scale(graph) for each in (right, up))
    width = math("LENGTH", across)
    first = right * width + up * (across @ along / width)
    second = up * (math("LENGTH", math("CROSS_PRODUCT", across, along)) / width)
    slant = ray / (ray @ forward | _STEEPEST)
    return first - slant * (first @ forward), second - slant * (second @ forward)


def _dots(graph: Graph, splats: Value) -> Value:
    def sampled(field: Value) -> Value:
        index = graph.node("GeometryNodeInputIndex")
        return graph.node("GeometryNodeSampleIndex", splats, field, index, data_type="FLOAT_VECTOR")

    position = sampled(graph.node("GeometryNodeInputPosition"))
    points = graph.node("GeometryNodePoints", _count(graph, splats), position, _DOT)
    points = graph.stored(points, COLOR, sampled(splat.mean_color(graph)), "FLOAT_VECTOR")
    return graph.stored(points, OPACITY, 1.0, "FLOAT")


def _count(graph: Graph, cloud: Value) -> Value:
    in_mesh, in_cloud = (
        graph.node("GeometryNodeAttributeDomainSize", cloud, component=each) for each in ("MESH", "POINTCLOUD")
    )
    return in_mesh + in_cloud
