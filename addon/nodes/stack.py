"""Node groups as modifiers. Each holds its controls in a tree of its own, which all the blocks of a shot share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import bpy
from bpy.types import Node, NodeTree, Object

from .graph import Graph, Value, geometry_tree, kind_of

FOR_SHOW = ("light_viewport", "cards", "dots")  # in their order, after every edit

_KEY = "longtake_layer"


@dataclass(frozen=True)
class Layer:
    tree: NodeTree

    @classmethod
    def new(cls, group: NodeTree, **controls: object) -> "Layer":
        def build(graph: Graph, cloud: Value) -> Value:
            return graph.node("GeometryNodeGroup", cloud, node_tree=group, **controls)

        tree = geometry_tree(group.name.removeprefix("Longtake "), build)
        tree.is_modifier, tree[_KEY] = True, kind_of(group)
        return cls(tree)

    @property
    def kind(self) -> str:
        return self.tree[_KEY]

    @property
    def node(self) -> Node | None:
        """Its inputs are the controls, and muting it switches the layer off. The artist may have deleted it."""
        return next((each for each in self.tree.nodes if kind_of(getattr(each, "node_tree", None))), None)

    @property
    def controls(self) -> list[bpy.types.NodeSocket]:
        return [each for each in self.node.inputs[1:] if not each.is_linked] if self.node else []

    def put_on(self, objects: Iterable[Object]) -> None:
        for obj in objects:
            place = sum(_rank(kind_in(each)) <= _rank(self.kind) for each in obj.modifiers)
            modifier = obj.modifiers.new(self.kind.replace("_", " ").title(), "NODES")
            modifier.node_group, modifier.show_render = self.tree, self.kind != "light_viewport"
            modifier.show_in_editmode = False
            obj.modifiers.move(len(obj.modifiers) - 1, place)

    def remove(self) -> None:
        for obj in bpy.data.objects:
            for modifier in [each for each in obj.modifiers if getattr(each, "node_group", None) == self.tree]:
                obj.modifiers.remove(modifier)
        bpy.data.node_groups.remove(self.tree)


def layers(objects: Sequence[Object], *kinds: str) -> list[Layer]:
    """Of those kinds, or of any."""
    modifiers = (each for obj in objects for each in obj.modifiers if kind_in(each))
    return [each for each in dict.fromkeys(Layer(m.node_group) for m in modifiers) if each.kind in kinds or not kinds]


def kind_in(modifier: bpy.types.Modifier) -> str:
    """Its layer's kind, or "" for a modifier of the artist's own."""
    return modifier.node_group.get(_KEY, "") if modifier.type == "NODES" and modifier.node_group else ""


def _rank(kind: str) -> int:
    return FOR_SHOW.index(kind) if kind in FOR_SHOW else -1
