"""Where a take stands: its ground, its scale, and baking both into the splats."""

import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix, Vector

from longtake.formats.poses import transform
from longtake.formats.transform import even_scale, moved_chunks
from longtake.job.errors import InputError

from ..nodes.stack import layers
from ..take import BAKED, Take, own_from_job
from . import attributes, splats

_MOST = 20_000  # points to fit a plane to
_ROUNDS = 20  # strays from all over the scene take about ten to shake off
_THINNEST = 0.02  # of its length: the width of a selection that is not a line


def selected_places(context: Context) -> np.ndarray:
    """[N, 3] in the world: the selected points in Edit Mode, or else the selected objects' origins."""
    if context.mode == "OBJECT":
        return np.array([obj.matrix_world.translation for obj in context.selected_objects]).reshape(-1, 3)
    edited = (obj for obj in context.objects_in_mode if obj.type in ("MESH", "POINTCLOUD"))
    return np.vstack([np.empty((0, 3)), *(transform(np.array(obj.matrix_world), _selected(obj)) for obj in edited)])


def _selected(obj: Object) -> np.ndarray:
    data = obj.data
    if obj.type == "MESH":
        obj.update_from_editmode()
        places, is_selected = np.empty((len(data.vertices), 3), np.float32), np.empty(len(data.vertices), bool)
        data.vertices.foreach_get("co", places.ravel())
        data.vertices.foreach_get("select", is_selected)
        return places[is_selected]
    places = attributes.read(data, "position")
    return places[attributes.read(data, ".selection")[:, 0] > 0] if ".selection" in data.attributes else places


def set_ground(take: Take, places: np.ndarray) -> None:
    """Tilt and lift the take, as little as will do, until [N, 3] `places` lie at Z = 0 with the camera above them."""
    if len(places) < 3:
        raise InputError("Select at least three points on the ground, in Edit Mode.")
    centre, normal = _plane(places[:: len(places) // _MOST + 1])
    camera = take.part("camera")
    above = np.array(camera.matrix_world.translation) - centre if camera else (0, 0, 1)
    turn = Vector(normal * np.copysign(1, normal @ above)).rotation_difference((0, 0, 1)).to_matrix().to_4x4()
    take.root.matrix_world = (
        Matrix.Translation((*centre[:2], 0)) @ turn @ Matrix.Translation(-centre) @ take.root.matrix_world
    )


def _plane(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its centre and normal. A box selection catches strays, so each round keeps those nearest to the last."""
    near = places
    for _ in range(_ROUNDS):
        centre = near.mean(0)
        variances, axes = np.linalg.eigh(np.cov(near.T))
        heights = np.abs((places - centre) @ axes[:, 0])
        near = places[heights <= max(2.5 * np.median(heights), np.sort(heights)[2])]
    if variances[1] <= _THINNEST**2 * variances[2]:
        raise InputError("The selected points lie along a line; select a wider patch of the ground.")
    return centre, axes[:, 0]


def span(places: np.ndarray) -> float:
    """The distance between two points, or between the middles of two clumps of them."""
    if len(places) < 2 or not np.ptp(places, axis=0).any():
        raise InputError("Select two points a known distance apart, in Edit Mode.")
    along = places @ np.linalg.eigh(np.cov(places.T))[1][:, -1]
    is_far = along > (along.min() + along.max()) / 2
    return float(np.linalg.norm(np.median(places[is_far], axis=0) - np.median(places[~is_far], axis=0)))


def rescale(take: Take, factor: float) -> None:
    """About the world's origin, so that the ground stays at zero."""
    take.root.matrix_world = Matrix.Scale(factor, 4) @ take.root.matrix_world


def bake(take: Take) -> None:
    """Clear the transforms of the empty and the splats, while everything stays where it is."""
    root, blocks = take.root, take.parts("splats")
    if root.animation_data and root.animation_data.action:
        raise InputError(f"'{root.name}' is animated, so it has no one transform to bake.")
    moves = {
        obj: root.matrix_basis @ obj.matrix_parent_inverse @ obj.matrix_basis for obj in blocks if obj.parent == root
    }
    scales = {obj: even_scale(np.array(move)) for obj, move in moves.items()}
    for child in root.children:
        child.matrix_parent_inverse = root.matrix_basis @ child.matrix_parent_inverse
    for obj, move in moves.items():
        if obj.data.users > 1:
            obj.data = obj.data.copy()
        _move_splats(obj.data, np.array(move))
        for child in obj.children:
            child.matrix_parent_inverse = move @ child.matrix_parent_inverse
        obj[BAKED] = [list(row) for row in move @ own_from_job(obj)]
        obj.matrix_parent_inverse = obj.matrix_basis = Matrix()
    for layer, scale in {layer: scale for obj, scale in scales.items() for layer in layers([obj])}.items():
        for distance in (each for each in layer.controls if isinstance(each, bpy.types.NodeSocketFloatDistance)):
            distance.default_value *= scale
    root.matrix_basis = Matrix()


def _move_splats(data: attributes.Cloud, new_from_old: np.ndarray) -> None:
    """In the arrays that they were read into: fresh memory would take longer than the arithmetic."""
    whole = splats.read(data)
    for chunk, moved in zip(whole.chunks(), moved_chunks(whole, new_from_old), strict=True):
        for name, column in vars(chunk).items():
            column[:] = getattr(moved, name)
    splats.write(data, whole)
    data.update_tag()
