"""Splats to and from Blender's native form, which stores scales and opacities after their activations."""

from itertools import count, takewhile
from pathlib import Path

import bpy
import numpy as np

from longtake.formats.splats import Splats
from longtake.formats.transform import transformed
from longtake.job.errors import InputError
from longtake.job.folder import replacing

from . import attributes
from .materials import glowing, srgb_encoded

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
    """Write the active splats, or the scene's only ones, as they stand in the world."""
    candidates = [obj for obj in context.view_layer.objects if _BASE in getattr(obj.data, "attributes", ())]
    chosen = [obj for obj in candidates if obj == context.view_layer.objects.active] or candidates
    if len(chosen) != 1:
        raise InputError("Select the splats to export." if chosen else "This scene has no splats.")
    if chosen[0].mode != "OBJECT":
        raise InputError("Leave Edit Mode to export splats.")
    obj = chosen[0].evaluated_get(context.evaluated_depsgraph_get())
    splats = transformed(_read(obj.data), np.array(obj.matrix_world))
    with replacing(path) as temporary:
        splats.write(temporary)


def _read(cloud: attributes.Cloud) -> Splats:
    if _BASE not in cloud.attributes or not len(base := attributes.read(cloud, _BASE)):
        raise InputError("No splats are left to export.")
    higher = takewhile(cloud.attributes.__contains__, map(_HIGHER.format, count()))
    opacities = base[:, 3].clip(1e-6, 1 - 1e-6)
    return Splats(
        attributes.read(cloud, "position"),
        np.log(attributes.read(cloud, "scale").clip(min=1e-12)),
        attributes.read(cloud, "rotation"),
        np.log(opacities / (1 - opacities)),
        np.stack([base[:, :3], *(attributes.read(cloud, name) for name in higher)], axis=1),
    )
