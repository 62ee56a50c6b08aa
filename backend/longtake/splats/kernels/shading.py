"""Colour: between sRGB and the blend space, and a Gaussian's along a ray from the camera."""

from longtake.formats.harmonics import basis, basis_gradient
from longtake.splats.color import GAMMA, KNEE, OFFSET, SLOPE
from longtake.splats.kernels.numbers import Real, clamp, exp, log, sqrt, where
from longtake.splats.kernels.projection import Row
from longtake.splats.kernels.vectors import Vector, dot, mix, scaled


def decoded(srgb: Real, linear: Real) -> Real:
    """One channel in the blend space, never below zero."""
    srgb = clamp(srgb, 0.0, 1e9)
    return where(linear, where(srgb > KNEE, exp(GAMMA * log((srgb + OFFSET) / (1 + OFFSET))), srgb / SLOPE), srgb)


def encoded(value: Real, linear: Real) -> tuple:
    """One channel of the blend space in sRGB, and the curve's slope there."""
    bright = clamp(value, KNEE / SLOPE, 1e9)
    curve, is_dark = (1 + OFFSET) * exp(log(bright) / GAMMA), value < bright
    srgb, slope = where(is_dark, value * SLOPE, curve - OFFSET), where(is_dark, SLOPE, curve / (GAMMA * bright))
    return where(linear, srgb, value), where(linear, slope, 1.0)


def decoded_backward(value: Real, of_value: Real, linear: Real) -> Real:
    return where(value > 0, of_value / encoded(value, linear)[1], 0.0)


def harmonics_along(ray: Vector) -> Row:
    x, y, z = scaled(1 / sqrt(dot(ray, ray)), ray)
    return basis(x, y, z)


def harmonics_backward(ray: Vector, of_harmonics: Row) -> Vector:
    """The ray's gradient."""
    inverse = 1 / sqrt(dot(ray, ray))
    direction = scaled(inverse, ray)
    of_direction = basis_gradient(direction[0], direction[1], direction[2], of_harmonics)
    return mix(inverse, of_direction, -dot(of_direction, direction) * inverse, direction)
