"""The point cloud, with attributes `color` and `confidence`."""

import bpy
import numpy as np

from longtake.formats.points import Points

from . import attributes
from .materials import glowing

_RADIUS = 0.01


def points_object(name: str, points: Points) -> bpy.types.Object:
    cloud = attributes.new_cloud(name, points.positions)
    attributes.write(cloud, "color", "BYTE_COLOR", np.column_stack([points.colors / 255, np.ones(len(points))]))
    attributes.write(cloud, "confidence", "FLOAT", points.confidence)
    attributes.write(cloud, "radius", "FLOAT", np.full(len(points), _RADIUS))
    cloud.materials.append(glowing(name, "color"))
    return bpy.data.objects.new(name, cloud)
