"""3-vectors as tuples, which stay in registers, and 3x3 matrices as tuples of their rows."""

from longtake.splats.kernels.numbers import Real

Vector = tuple[Real, Real, Real]
Matrix = tuple[Vector, Vector, Vector]


def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def scaled(s: Real, a: Vector) -> Vector:
    return s * a[0], s * a[1], s * a[2]


def mix(s: Real, a: Vector, t: Real, b: Vector) -> Vector:
    return add(scaled(s, a), scaled(t, b))


def dot(a: Vector, b: Vector) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def apply(m: Matrix, a: Vector) -> Vector:
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


def apply_transposed(m: Matrix, a: Vector) -> Vector:
    return add(mix(a[0], m[0], a[1], m[1]), scaled(a[2], m[2]))


def rotate(w: Real, axis: Vector, a: Vector) -> Vector:
    """`a` turned by the unit quaternion (w, axis)."""
    swing = cross(axis, a)
    return add(a, mix(2 * w, swing, 2.0, cross(axis, swing)))
