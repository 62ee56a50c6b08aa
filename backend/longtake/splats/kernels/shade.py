"""A Gaussian's colour along a ray from the camera."""

from math import sqrt

import numpy as np

from longtake.formats import harmonics
from longtake.splats.color import GAMMA, KNEE, OFFSET, SLOPE
from longtake.splats.gaussians import HARMONICS
from longtake.splats.kernels.compile import helper
from longtake.splats.kernels.vectors import Vector, accumulate, dot, mix, read, scaled, times

_basis, _basis_gradient = helper(harmonics.basis), helper(harmonics.basis_gradient)


@helper
def _srgb(table: np.ndarray, i: int, basis: tuple) -> Vector:
    color = 0.5, 0.5, 0.5
    for k in range((table.shape[1] - HARMONICS) // 3):
        color = mix(1.0, color, basis[k], read(table, i, HARMONICS + 3 * k))
    return color


@helper
def _blend_value(srgb: float, linear: bool) -> tuple[float, float]:
    """One channel in the blend space, and its derivative."""
    if srgb < 0:
        return 0.0, 0.0
    if not linear:
        return srgb, 1.0
    if srgb <= KNEE:
        return srgb / SLOPE, 1 / SLOPE
    value = np.float64(np.float32((srgb + OFFSET) / (1 + OFFSET)) ** np.float32(GAMMA))
    return value, GAMMA * value / (srgb + OFFSET)


@helper
def shade(table: np.ndarray, i: int, ray: Vector, linear: bool) -> Vector:
    x, y, z = scaled(1 / sqrt(dot(ray, ray)), ray)
    red, green, blue = _srgb(table, i, _basis(x, y, z))
    return _blend_value(red, linear)[0], _blend_value(green, linear)[0], _blend_value(blue, linear)[0]


@helper
def shade_backward(
    table: np.ndarray, i: int, ray: Vector, linear: bool, g_color: Vector, of_table: np.ndarray, g_basis: np.ndarray
) -> Vector:
    """Add the harmonics' gradients to `of_table` and return the ray's. `g_basis` [16] is scratch, zero at first."""
    length = sqrt(dot(ray, ray))
    x, y, z = direction = scaled(1 / length, ray)
    basis = _basis(x, y, z)
    red, green, blue = _srgb(table, i, basis)
    slopes = _blend_value(red, linear)[1], _blend_value(green, linear)[1], _blend_value(blue, linear)[1]
    g_srgb = times(g_color, slopes)
    for k in range((table.shape[1] - HARMONICS) // 3):
        accumulate(of_table, i, HARMONICS + 3 * k, scaled(basis[k], g_srgb))
        g_basis[k] = dot(read(table, i, HARMONICS + 3 * k), g_srgb)
    g_direction = _basis_gradient(x, y, z, g_basis)
    return mix(1 / length, g_direction, -dot(g_direction, direction) / length, direction)
