"""Node trees written as arithmetic, for Geometry Nodes and shaders alike."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

import bpy
from bpy.types import Node, NodeSocket, NodeTree

_KEY = "longtake_group"
_SPACING = 220, 190  # between columns and rows of nodes


@dataclass(frozen=True, eq=False)
class Value:
    """An output socket. Sums are of vectors if either side is one, and a comparison gives 0 or 1."""

    socket: NodeSocket

    @property
    def graph(self) -> "Graph":
        return Graph(self.socket.id_data)

    def __iter__(self) -> Iterator["Value"]:
        return iter(self.graph.outputs("ShaderNodeSeparateXYZ", self).values())

    def __add__(self, other: "Operand") -> "Value":
        return math("ADD", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return math("SUBTRACT", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return math("SUBTRACT", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return math("MULTIPLY", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return math("DIVIDE", self, other)

    def __pow__(self, other: "Operand") -> "Value":
        return math("POWER", self, other)

    def __matmul__(self, other: "Operand") -> "Value":
        return math("DOT_PRODUCT", self, other)

    def __lt__(self, other: "Operand") -> "Value":
        return math("LESS_THAN", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return math("GREATER_THAN", self, other)

    def __or__(self, other: "Operand") -> "Value":
        return math("MAXIMUM", self, other)

    __radd__, __rmul__ = __add__, __mul__


Operand = Value | float | tuple[float, float, float]


def math(operation: str, *operands: Operand) -> Value:
    values = [each for each in operands if isinstance(each, Value)]
    if any(isinstance(each, tuple) for each in operands) or any(v.socket.type in ("VECTOR", "RGBA") for v in values):
        vectors = ((each,) * 3 if isinstance(each, int | float) else each for each in operands)
        return values[0].graph.node("ShaderNodeVectorMath", *vectors, operation=operation)
    return values[0].graph.node("ShaderNodeMath", *operands, operation=operation)


@dataclass(frozen=True)
class Graph:
    tree: NodeTree

    def add(self, kind: str, *inputs: object, **keywords: object) -> Node:
        """Capitalised keywords name inputs, and the others are the node's settings."""
        node = self.tree.nodes.new(kind)
        for name in filter(str.islower, keywords):
            setattr(node, name, keywords[name])
        sockets = [each for each in node.inputs if each.enabled]
        named = [(each, keywords[each.name]) for each in sockets if each.name in keywords]
        for socket, given in (*zip(sockets, inputs, strict=False), *named):
            if isinstance(given, Value):
                self.tree.links.new(given.socket, socket)
            else:
                socket.default_value = given
        return node

    def outputs(self, kind: str, *inputs: object, **keywords: object) -> dict[str, Value]:
        return {each.name: Value(each) for each in self.add(kind, *inputs, **keywords).outputs if each.enabled}

    def node(self, kind: str, *inputs: object, **keywords: object) -> Value:
        """Its first output."""
        return next(iter(self.outputs(kind, *inputs, **keywords).values()))

    def attribute(self, name: str, data_type: str = "FLOAT") -> Value:
        return self.node("GeometryNodeInputNamedAttribute", name, data_type=data_type)

    def stored(self, geometry: Value, name: str, value: Operand, data_type: str, domain: str = "POINT") -> Value:
        settings = {"data_type": data_type, "domain": domain}
        return self.node("GeometryNodeStoreNamedAttribute", geometry, Name=name, Value=value, **settings)

    def without(self, geometry: Value, selection: Value) -> Value:
        return self.node("GeometryNodeDeleteGeometry", geometry, selection)

    def arrange(self) -> None:
        """In columns, each node to the left of those that it feeds. Links were made in the order of the flow."""
        columns, rows = Counter[str](), Counter[int]()
        for link in reversed(list(self.tree.links)):
            columns[link.from_node.name] = max(columns[link.from_node.name], columns[link.to_node.name] + 1)
        for node in self.tree.nodes:
            column = columns[node.name]
            node.location = -column * _SPACING[0], -rows[column] * _SPACING[1]
            rows[column] += 1


def control(kind: str, description: str, default: object = None, **limits: object) -> Any:
    """An input of a `group`, given as its parameter's default."""
    return kind, description, limits | ({} if default is None else {"default_value": default})


def geometry_tree(name: str, build: Callable[..., Value]) -> NodeTree:
    """`build` takes the graph, the geometry and its `control`s, and returns the new geometry."""
    tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    for parameter in list(inspect.signature(build).parameters.values())[2:]:
        (kind, description, settings), label = parameter.default, parameter.name.replace("_", " ").title()
        socket = tree.interface.new_socket(label, socket_type=f"NodeSocket{kind}", description=description)
        for key, value in settings.items():
            setattr(socket, key, value)
    graph = Graph(tree)
    *inputs, _ = graph.outputs("NodeGroupInput").values()  # the last is for adding more
    graph.add("NodeGroupOutput", build(graph, *inputs))
    graph.arrange()
    return tree


def group(build: Callable[..., Value]) -> Callable[[], NodeTree]:
    """Makes of `build` a function that finds its `geometry_tree` in the file, or else adds it."""

    @wraps(build)
    def tree() -> NodeTree:
        found = next((each for each in bpy.data.node_groups if each.get(_KEY) == build.__name__), None)
        if not found:
            found = geometry_tree(f"Longtake {build.__name__.replace('_', ' ').title()}", build)
            found[_KEY], found.description = build.__name__, build.__doc__ or ""
        return found

    return tree


def kind_of(tree: NodeTree | None) -> str:
    """The name of the `group` that it was made from, if any."""
    return tree.get(_KEY, "") if tree else ""
