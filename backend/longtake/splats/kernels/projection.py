"""From one Gaussian to its footprint, and gradients back to the Gaussian and the pose.

`shape` is the first 11 numbers of a table's row, and `pose` the rotation and translation of camera_from_world.
"""

from math import e, log2
from typing import Any, NamedTuple

from longtake.splats.gaussians import LOG_SCALE, MEAN, OPACITY_LOGIT, QUATERNION
from longtake.splats.kernels.footprints import (
    LOG_LEAST_ALPHA,
    OF_DEPTH,
    Q_U,
    Q_UU,
    Q_UV,
    Q_V,
    Q_VV,
    SHARPNESS,
    Lens,
    Q,
)
from longtake.splats.kernels.numbers import Real, clamp, exp, log, sqrt, where
from longtake.splats.kernels.vectors import Vector, add, apply, apply_transposed, cross, dot, mix, rotate, scaled, times
from longtake.splats.raster.interface import MOST_ALPHA

Row = Any  # a tuple of numbers
_LOG2_E = log2(e)


class Projected(NamedTuple):
    """What both passes need."""

    z: Real
    slope_x: Real  # x / z
    slope_y: Real
    limited_x: Real  # the same, within the lens's limits
    limited_y: Real
    row_x: Vector  # the rows of J W: how the pixel moves with a point in the world
    row_y: Vector
    length: Real  # of the stored quaternion
    w: Real  # the unit quaternion
    axis: Vector
    scales: Vector
    a: Vector  # the rows of J W times the Gaussian's axes, whose products are the covariance in pixels
    b: Vector
    across: Real
    shear: Real
    down: Real
    opacity: Real
    log_opacity: Real  # thinned by the pixel filter, to base 2


def mean_of(shape: Row) -> Vector:
    return shape[MEAN], shape[MEAN + 1], shape[MEAN + 2]


def ray_to(shape: Row, pose: Row) -> Vector:
    """From the camera to the Gaussian, in the world."""
    return add(mean_of(shape), apply_transposed(pose[0], pose[1]))


def project(shape: Row, pose: Row, lens: Lens) -> Projected:
    rotation, translation = pose
    x, y, z = add(apply(rotation, mean_of(shape)), translation)
    slope_x, slope_y = x / z, y / z
    limited_x, limited_y = clamp(slope_x, lens.least_x, lens.most_x), clamp(slope_y, lens.least_y, lens.most_y)
    row_x = scaled(lens.fx / z, add(rotation[0], scaled(-limited_x, rotation[2])))
    row_y = scaled(lens.fy / z, add(rotation[1], scaled(-limited_y, rotation[2])))

    w, axis = shape[QUATERNION], (shape[QUATERNION + 1], shape[QUATERNION + 2], shape[QUATERNION + 3])
    length = sqrt(w * w + dot(axis, axis))
    w, axis = w / length, scaled(1 / length, axis)
    scales = exp(shape[LOG_SCALE]), exp(shape[LOG_SCALE + 1]), exp(shape[LOG_SCALE + 2])
    a, b = times(scales, rotate(-w, axis, row_x)), times(scales, rotate(-w, axis, row_y))

    xx, normal = dot(a, a) + lens.blur, cross(a, b)
    det = dot(normal, normal)  # in a form that stays exact for needles
    filtered_det = det + lens.blur * (xx + dot(b, b))
    across, down = 1 / sqrt(SHARPNESS * xx), sqrt(xx / (SHARPNESS * filtered_det))
    opacity = 1 / (1 + exp(-shape[OPACITY_LOGIT]))
    log_opacity = _LOG2_E * log(clamp(opacity * sqrt(det / filtered_det), 0.0, MOST_ALPHA))
    return Projected(
        z, slope_x, slope_y, limited_x, limited_y, row_x, row_y, length, w, axis,
        scales, a, b, across, -down * dot(a, b) / xx, down, opacity, log_opacity,
    )  # fmt: skip


def bounds(p: Projected, lens: Lens) -> tuple:
    """Whether the footprint can reach a pixel; its centre; and half its width and height."""
    radius = sqrt(clamp(p.log_opacity - LOG_LEAST_ALPHA, 0.0, 1e9))
    x, y = lens.fx * p.slope_x + lens.cx, lens.fy * p.slope_y + lens.cy
    half_width = radius / p.across
    half_height = half_width * sqrt(p.across * p.across + p.shear * p.shear) / p.down
    is_across = (x + half_width >= 0.5) & (x - half_width <= lens.width - 0.5)
    is_down = (y + half_height >= 0.5) & (y - half_height <= lens.height - 0.5)
    return (p.z >= lens.near) & (p.log_opacity > LOG_LEAST_ALPHA) & is_across & is_down, x, y, half_width, half_height


def _axes_backward(p: Projected, g: Row) -> tuple:
    """The gradients of `a` and `b`: through the whitened offsets, and through the filter's thinning."""
    u, v, normal = scaled(p.across, p.a), mix(p.shear, p.a, p.down, p.b), cross(p.a, p.b)
    of_u = scaled(SHARPNESS, mix(SHARPNESS * g[Q_UU] - g[Q], u, SHARPNESS * g[Q_UV], v))
    of_v = scaled(SHARPNESS, mix(SHARPNESS * g[Q_UV], u, SHARPNESS * g[Q_VV] - g[Q], v))
    thinning = scaled(g[Q] / dot(normal, normal), normal)
    of_a = add(mix(p.across, of_u, p.shear, of_v), cross(p.b, thinning))
    return of_a, add(scaled(p.down, of_v), cross(thinning, p.a))


def project_backward(shape: Row, pose: Row, lens: Lens, g: Row, of_ray: Vector) -> tuple:
    """From the footprint's gradient row `g` to the gradients of `shape` and of the pose's top 12 numbers."""
    rotation, translation = pose
    p = project(shape, pose, lens)
    of_a, of_b = _axes_backward(p, g)
    of_log_scales = add(times(of_a, p.a), times(of_b, p.b))
    of_row_x, of_row_y = rotate(p.w, p.axis, times(p.scales, of_a)), rotate(p.w, p.axis, times(p.scales, of_b))
    # A turn by t in the world takes q to (1, t / 2) q, so the gradient is 2 (0, torque) q.
    torque = scaled(2 / p.length, add(cross(of_row_x, p.row_x), cross(of_row_y, p.row_y)))
    of_w, of_axis = -dot(p.axis, torque), add(scaled(p.w, torque), cross(torque, p.axis))

    of_first, of_second = scaled(lens.fx / p.z, of_row_x), scaled(lens.fy / p.z, of_row_y)
    of_third = mix(-p.limited_x, of_first, -p.limited_y, of_second)
    of_x = lens.fx * SHARPNESS * (p.across * g[Q_U] + p.shear * g[Q_V])
    of_x -= where(p.slope_x == p.limited_x, dot(rotation[2], of_first), 0.0)
    of_y = lens.fy * SHARPNESS * p.down * g[Q_V] - where(p.slope_y == p.limited_y, dot(rotation[2], of_second), 0.0)
    of_z = g[OF_DEPTH] - (dot(p.row_x, of_row_x) + dot(p.row_y, of_row_y) + of_x * p.slope_x + of_y * p.slope_y) / p.z
    of_seen, mean = (of_x / p.z, of_y / p.z, of_z), mean_of(shape)

    of_mean, of_shift = add(apply_transposed(rotation, of_seen), of_ray), add(of_seen, apply(rotation, of_ray))
    of_pose = add(of_first, mix(of_seen[0], mean, translation[0], of_ray)) + (of_shift[0],)
    of_pose_2 = add(of_second, mix(of_seen[1], mean, translation[1], of_ray)) + (of_shift[1],)
    of_pose_3 = add(of_third, mix(of_seen[2], mean, translation[2], of_ray)) + (of_shift[2],)
    return of_mean + of_log_scales + (of_w,) + of_axis + (g[Q] * (1 - p.opacity),), of_pose + of_pose_2 + of_pose_3
