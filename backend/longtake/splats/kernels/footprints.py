"""What projection hands to blending: a row for each Gaussian's footprint on the picture.

An offset (dx, dy) from the centre is whitened to u = ACROSS dx and v = SHEAR dx + DOWN dy, and the alpha there is
2 ** (LOG_OPACITY - u^2 - v^2). Unlike the usual inverse covariance, this form stays exact for needles in float32.

Blending hands back sums over pixels: moments of q, the gradient of log alpha; the gradients of the colours; q without
its sign; and the gradient of depth.
"""

from math import log, log2, pi
from typing import NamedTuple

from longtake.splats.kernels.numbers import Real, clamp, sqrt
from longtake.splats.raster.interface import LEAST_ALPHA, Camera

X, Y, ACROSS, SHEAR, DOWN, LOG_OPACITY, RED, GREEN, BLUE, DEPTH, COLUMNS = range(11)
Q_U, Q_V, Q_UU, Q_UV, Q_VV, Q = range(6)
Q_UNSIGNED, OF_DEPTH, SUMS = range(BLUE + 1, BLUE + 4)
GRADIENT_COLUMNS = SUMS + 1  # an even number, so that they load in pairs

SHARPNESS = 2 * log(2)  # u^2 + v^2 times this is the squared distance in standard deviations
LOG_LEAST_ALPHA = log2(LEAST_ALPHA)
_MEAN_SLOPE = (2 / pi * SHARPNESS) ** 0.5  # of log alpha, unsigned, along u or v


class Lens(NamedTuple):
    """A camera's numbers, in a form that kernels take."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    near: float
    blur: float
    least_x: float
    most_x: float
    least_y: float
    most_y: float


def lens_of(camera: Camera) -> Lens:
    p = camera.pinhole
    return Lens(
        *map(float, (p.width, p.height, p.fx, p.fy, p.cx, p.cy, camera.near, camera.blur, *camera.slope_limits()))
    )


def pulls(unsigned: Real, across: Real, shear: Real, down: Real) -> tuple:
    """On the centre, along x and y, from the sum of q without its sign."""
    force = _MEAN_SLOPE * unsigned
    return force * sqrt(across * across + shear * shear), force * down


def vertical_extent(across: Real, shear: Real, down: Real, radius: Real, left: Real, right: Real) -> tuple:
    """The least and greatest dy at which u^2 + v^2 <= radius^2, for dx from `left` to `right`."""
    peak = shear * radius / (across * sqrt(across * across + shear * shear))  # the dx of the topmost point
    top, bottom = clamp(peak, left, right), clamp(-peak, left, right)
    above = sqrt(clamp(radius * radius - across * top * across * top, 0.0, 1e9))
    below = sqrt(clamp(radius * radius - across * bottom * across * bottom, 0.0, 1e9))
    return (-shear * top - above) / down, (below - shear * bottom) / down
