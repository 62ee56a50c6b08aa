"""The undistorted footage: behind the camera in the viewport, and behind CG in renders."""

from pathlib import Path

import bpy
from bpy.types import Image, ImageUser, Scene

from ..nodes.graph import Graph, Value
from ..take import Take

_KEY = "longtake_plates"


def plates_of(take: Take) -> Image | None:
    camera = take.part("camera")
    images = (each.image for each in camera.data.background_images) if camera else ()
    return next((image for image in images if image and _KEY in image), None)


def show_behind_camera(take: Take, folder: Path) -> None:
    """`folder` holds a plate for each frame, numbered as the timeline is."""
    camera, first = take.parts("camera")[0].data, str(min(folder.glob("plate.*")))
    camera.show_background_images = True
    if image := plates_of(take):
        image.filepath = first
        return
    image = bpy.data.images.load(first)
    image.name, image.source, image[_KEY] = f"{take.root.name} Footage", "SEQUENCE", True
    background = camera.background_images.new()
    background.image, background.alpha = image, 1.0
    _follow_timeline(background.image_user, take)


def put_behind_renders(scene: Scene, take: Take) -> bool:
    """In the compositor, unless the artist already composites there. Returns whether it is there now."""
    image = plates_of(take)
    if nodes := [node for tree in _compositors(scene) if tree and tree.links for node in tree.nodes]:
        return any(getattr(node, "image", None) == image for node in nodes)
    graph, output = _new_compositor(scene)
    scene.render.compositor_device = "CPU"  # so that it also renders on a farm with no display
    plate = graph.add("CompositorNodeImage", image=image)
    _follow_timeline(plate, take)
    if bpy.app.version < (5, 0):
        fitted = graph.node("CompositorNodeScale", Value(plate.outputs[0]), space="RENDER_SIZE")
    else:
        fitted = graph.node("CompositorNodeScale", Value(plate.outputs[0]), Type="Render Size")
    layers = fitted, graph.node("CompositorNodeRLayers", scene=scene)
    graph.add(output, graph.node("CompositorNodeAlphaOver", *(1.0,) * (bpy.app.version < (5, 0)), *layers))
    graph.arrange()
    return True


def _compositors(scene: Scene) -> list[bpy.types.NodeTree | None]:
    if bpy.app.version >= (5, 3):
        return [effect.node_group for effect in scene.compositor_effects]
    return [scene.node_tree if bpy.app.version < (5, 0) else scene.compositing_node_group]


def _new_compositor(scene: Scene) -> tuple[Graph, str]:
    """With the kind of its output node."""
    if bpy.app.version < (5, 0):
        scene.use_nodes = True
        scene.node_tree.nodes.clear()
        return Graph(scene.node_tree), "CompositorNodeComposite"
    tree = bpy.data.node_groups.new("Over Footage", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    if bpy.app.version >= (5, 3):
        scene.compositor_effects.new(tree.name).node_group = tree
    else:
        scene.compositing_node_group = tree
    return Graph(tree), "NodeGroupOutput"


def _follow_timeline(user: ImageUser, take: Take) -> None:
    indices = take.track.indices
    user.frame_start, user.frame_offset, user.frame_duration = indices.start + 1, indices.start, len(indices)
    user.use_auto_refresh = True
