"""Splats to and from Blender's native form, which stores scales and opacities after their activations."""

from itertools import count, takewhile
from pathlib import Path

import bpy
import numpy as np

from longtake.formats.splats import Splats, write_chunks
from longtake.formats.transform import transformed
from longtake.job.errors import InputError
from longtake.job.folder import replacing

from . import attributes
from .materials import glowing, srgb_encoded
from .viewport import whole

HAS_NATIVE_SPLATS = bpy.app.version >= (5, 3)

_BASE = "radiance:base"
_HIGHER = "radiance:sh_{}"


def splats_object(name: str, splats: Splats, blend: str) -> bpy.types.Object:
    cloud = attributes.new_cloud(name, splats.means)
    attributes.write(cloud, "scale", "FLOAT_VECTOR", splats.scales)
    attributes.write(cloud, "rotation", "QUATERNION", splats.quaternions)
    base = np.column_stack([splats.harmonics[:, 0], splats.opacities])
    attributes.write(cloud, _BASE, "FLOAT4" if HAS_NATIVE_SPLATS else "FLOAT_COLOR", base)
    for number in range(1, splats.harmonics.shape[1]):
        attributes.write(cloud, _HIGHER.format(number - 1), "FLOAT_VECTOR", splats.harmonics[:, number])
    if HAS_NATIVE_SPLATS:
        cloud.type = "GAUSSIAN_SPLAT"
        if blend == "srgb":  # Blender blends what splats emit, so these emit encoded values, for the Raw view
            cloud.materials.append(glowing(name, "radiance", srgb_encoded))
    obj = bpy.data.objects.new(name, cloud)
    obj["longtake_blend"] = blend
    return obj


def export_splats(context: bpy.types.Context, path: Path) -> None:
    """Write the chosen splats as one file, as they stand in the world."""
    chosen = _chosen(context.view_layer)
    if any(obj.mode != "OBJECT" for obj in chosen):
        raise InputError("Leave Edit Mode to export splats.")
    with whole(chosen), replacing(path) as temporary:
        evaluated = [obj.evaluated_get(context.evaluated_depsgraph_get()) for obj in chosen]
        evaluated = [obj for obj in evaluated if _count(obj.data)]
        if not evaluated:
            raise InputError("No splats are left to export.")
        if len({(obj.get("longtake_blend"), len(_higher(obj.data))) for obj in evaluated}) > 1:
            raise InputError("These splats differ in their blending or harmonics, so they cannot share a file.")
        chunks = (transformed(_read(obj.data), np.array(obj.matrix_world)) for obj in evaluated)
        write_chunks(temporary, sum(_count(obj.data) for obj in evaluated), chunks)


def _chosen(view_layer: bpy.types.ViewLayer) -> list[bpy.types.Object]:
    """The selected splats; or else all blocks of the active shot, or of the only one."""
    candidates = [obj for obj in view_layer.objects if _BASE in getattr(obj.data, "attributes", ())]
    if selected := [obj for obj in candidates if obj.select_get(view_layer=view_layer)]:
        return selected
    shots = {obj: obj.get("longtake_shot", obj.name) for obj in candidates}
    wanted = {shots[view_layer.objects.active]} if view_layer.objects.active in shots else set(shots.values())
    if len(wanted) != 1:
        raise InputError("Select the splats to export." if wanted else "This scene has no splats.")
    return [obj for obj in candidates if shots[obj] in wanted]


def _count(cloud: attributes.Cloud) -> int:
    return len(cloud.attributes[_BASE].data) if _BASE in cloud.attributes else 0


def _higher(cloud: attributes.Cloud) -> list[str]:
    return list(takewhile(cloud.attributes.__contains__, map(_HIGHER.format, count())))


def _read(cloud: attributes.Cloud) -> Splats:
    base = attributes.read(cloud, _BASE)
    opacities = base[:, 3].clip(1e-6, 1 - 1e-6)
    return Splats(
        attributes.read(cloud, "position"),
        np.log(attributes.read(cloud, "scale").clip(min=1e-12)),
        attributes.read(cloud, "rotation"),
        np.log(opacities / (1 - opacities)),
        np.stack([base[:, :3], *(attributes.read(cloud, name) for name in _higher(cloud))], axis=1),
    )
