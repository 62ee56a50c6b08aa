"""Splats to and from Blender's native form, which stores scales and opacities after their activations."""

from itertools import takewhile

import numpy as np

from longtake.formats.splats import Splats

from ..nodes import materials
from ..nodes.splat import BASE, BASE_TYPE, HIGHER, IS_NATIVE
from . import attributes
from .attributes import Cloud


def cloud(name: str, splats: Splats, blend: str) -> Cloud:
    data = attributes.new_cloud(name, len(splats))
    write(data, splats)
    if IS_NATIVE:
        data.type = "GAUSSIAN_SPLAT"
        if blend == "srgb":
            data.materials.append(materials.for_srgb_splats())
    return data


def write(data: Cloud, splats: Splats) -> None:
    attributes.write(data, "position", "FLOAT_VECTOR", splats.means)
    attributes.write(data, "scale", "FLOAT_VECTOR", splats.scales)
    attributes.write(data, "rotation", "QUATERNION", splats.quaternions)
    attributes.write(data, BASE, BASE_TYPE, np.column_stack([splats.harmonics[:, 0], splats.opacities]))
    for name, coefficients in zip(HIGHER, splats.harmonics.swapaxes(0, 1)[1:], strict=False):
        attributes.write(data, name, "FLOAT_VECTOR", coefficients)


def higher_in(data: Cloud) -> list[str]:
    return list(takewhile(data.attributes.__contains__, HIGHER))


def read(data: Cloud) -> Splats:
    if not attributes.count(data):
        return Splats.none()
    base, higher = attributes.read(data, BASE), higher_in(data)
    harmonics = np.empty((1 + len(higher), len(base), 3), np.float32)  # a coefficient at a time, as Blender has them
    harmonics[0] = base[:, :3]
    for name, coefficients in zip(higher, harmonics[1:], strict=True):
        attributes.read(data, name, coefficients)
    opacities = base[:, 3].clip(1e-6, 1 - 1e-6)
    return Splats(
        attributes.read(data, "position"),
        np.log(attributes.read(data, "scale").clip(min=1e-12)),
        attributes.read(data, "rotation"),
        np.log(opacities / (1 - opacities)),
        harmonics.swapaxes(0, 1),
    )
