"""Real spherical harmonics to degree 3, in the order and with the signs that 3DGS files use.

The functions take arrays, tensors or plain numbers, so NumPy, PyTorch and Numba share them.
"""

from math import pi, sqrt
from typing import Any

MAX_DEGREE = 3
CONSTANT_HARMONIC = sqrt(1 / pi) / 2  # a splat's mean sRGB colour is 0.5 + this * its first coefficient

_C1 = sqrt(3 / pi) / 2
_C2A, _C2B, _C2C = sqrt(15 / pi) / 2, sqrt(5 / pi) / 4, sqrt(15 / pi) / 4
_C3A, _C3B, _C3C = sqrt(17.5 / pi) / 4, sqrt(105 / pi) / 2, sqrt(10.5 / pi) / 4
_C3D, _C3E = sqrt(7 / pi) / 4, sqrt(105 / pi) / 4


def basis(x: Any, y: Any, z: Any) -> tuple:
    """The 16 functions at a unit direction."""
    xx, yy, zz = x * x, y * y, z * z
    return (
        CONSTANT_HARMONIC + 0 * x,
        -_C1 * y,
        _C1 * z,
        -_C1 * x,
        _C2A * x * y,
        -_C2A * y * z,
        _C2B * (3 * zz - 1),
        -_C2A * x * z,
        _C2C * (xx - yy),
        -_C3A * y * (3 * xx - yy),
        _C3B * x * y * z,
        -_C3C * y * (5 * zz - 1),
        _C3D * z * (5 * zz - 3),
        -_C3C * x * (5 * zz - 1),
        _C3E * z * (xx - yy),
        -_C3A * x * (xx - 3 * yy),
    )


def basis_gradient(x: Any, y: Any, z: Any, w: Any) -> tuple:
    """The gradient in (x, y, z) of the 16 functions summed with weights `w`."""
    flat, ring = x * x - y * y, 5 * z * z - 1
    along_x = (
        -_C1 * w[3]
        + _C2A * (y * w[4] - z * w[7])
        + 2 * _C2C * x * w[8]
        - 3 * _C3A * (2 * x * y * w[9] + flat * w[15])
        + z * (_C3B * y * w[10] + 2 * _C3E * x * w[14])
        - _C3C * ring * w[13]
    )
    along_y = (
        -_C1 * w[1]
        + _C2A * (x * w[4] - z * w[5])
        - 2 * _C2C * y * w[8]
        - 3 * _C3A * (flat * w[9] - 2 * x * y * w[15])
        + z * (_C3B * x * w[10] - 2 * _C3E * y * w[14])
        - _C3C * ring * w[11]
    )
    along_z = (
        _C1 * w[2]
        - _C2A * (y * w[5] + x * w[7])
        + 6 * _C2B * z * w[6]
        + _C3B * x * y * w[10]
        - 10 * _C3C * z * (y * w[11] + x * w[13])
        + 3 * _C3D * ring * w[12]
        + _C3E * flat * w[14]
    )
    return along_x, along_y, along_z
