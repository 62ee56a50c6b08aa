"""Clouds of points, and their named attributes as NumPy arrays."""

from typing import TypeAlias

import bpy
import numpy as np

Cloud: TypeAlias = bpy.types.PointCloud | bpy.types.Mesh

# For each type of attribute: the property that holds a value, and its length.
_LAYOUTS = {
    "BOOLEAN": ("value", 1),
    "FLOAT": ("value", 1),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT4": ("vector", 4),
    "FLOAT_COLOR": ("color", 4),
    "BYTE_COLOR": ("color_srgb", 4),
    "QUATERNION": ("value", 4),
}


def new_cloud(name: str, size: int) -> Cloud:
    if bpy.app.version < (5, 0):  # scripts cannot size a point cloud there
        cloud = bpy.data.meshes.new(name)
        cloud.vertices.add(size)
    else:
        cloud = bpy.data.pointclouds.new(name)
        cloud.resize(size)
    return cloud


def count(cloud: Cloud) -> int:
    return len(cloud.vertices if isinstance(cloud, bpy.types.Mesh) else cloud.points)


def write(cloud: Cloud, name: str, kind: str, values: np.ndarray) -> None:
    attribute = cloud.attributes.get(name) or cloud.attributes.new(name, kind, "POINT")
    attribute.data.foreach_set(_LAYOUTS[attribute.data_type][0], np.ascontiguousarray(values, np.float32).ravel())


def read(cloud: Cloud, name: str, out: np.ndarray | None = None) -> np.ndarray:
    """[N, length]"""
    attribute = cloud.attributes[name]
    key, length = _LAYOUTS[attribute.data_type]
    values = np.empty((count(cloud), length), np.float32) if out is None else out
    attribute.data.foreach_get(key, values.ravel())
    return values
