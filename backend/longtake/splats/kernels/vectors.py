"""3-vectors as tuples, which stay in registers, and 3x3 matrices as tuples of their rows."""

import numpy as np

from longtake.splats.kernels.compile import helper

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]


@helper
def read(array: np.ndarray, row: int, column: int) -> Vector:
    return np.float64(array[row, column]), np.float64(array[row, column + 1]), np.float64(array[row, column + 2])


@helper
def accumulate(array: np.ndarray, row: int, column: int, a: Vector) -> None:
    array[row, column] += a[0]
    array[row, column + 1] += a[1]
    array[row, column + 2] += a[2]


@helper
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@helper
def scaled(s: float, a: Vector) -> Vector:
    return s * a[0], s * a[1], s * a[2]


@helper
def mix(s: float, a: Vector, t: float, b: Vector) -> Vector:
    return add(scaled(s, a), scaled(t, b))


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def apply(m: Matrix, a: Vector) -> Vector:
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


@helper
def apply_transposed(m: Matrix, a: Vector) -> Vector:
    return add(mix(a[0], m[0], a[1], m[1]), scaled(a[2], m[2]))


@helper
def rotate(w: float, axis: Vector, a: Vector) -> Vector:
    """`a` turned by the unit quaternion (w, axis)."""
    swing = cross(axis, a)
    return add(a, mix(2 * w, swing, 2.0, cross(axis, swing)))
