"""From Gaussians to their footprints on the picture, and gradients back to the Gaussians and the pose."""

from math import ceil, exp, floor, log, sqrt
from typing import NamedTuple

import numpy as np
from numba import prange

from longtake.splats.gaussians import LOG_SCALE, MEAN, OPACITY_LOGIT, QUATERNION
from longtake.splats.kernels import footprints as f
from longtake.splats.kernels.compile import helper, threaded
from longtake.splats.kernels.footprints import Lens
from longtake.splats.kernels.shade import shade, shade_backward
from longtake.splats.kernels.vectors import (
    Matrix,
    Vector,
    accumulate,
    add,
    apply,
    apply_transposed,
    cross,
    dot,
    mix,
    read,
    rotate,
    scaled,
    times,
)
from longtake.splats.raster.interface import LEAST_ALPHA

_CHUNK = 256  # rows that a thread takes at a time, in turn with the others


class _Projected(NamedTuple):
    """One Gaussian on its way to the picture: what both passes need."""

    z: float
    slope_x: float  # x / z
    slope_y: float
    limited_x: float  # the same, within the lens's limits
    limited_y: float
    row_x: Vector  # the rows of J W: how the pixel moves with a point in the world
    row_y: Vector
    length: float  # of the stored quaternion
    w: float  # the unit quaternion
    axis: Vector
    local_x: Vector  # the rows of J W in the Gaussian's own frame
    local_y: Vector
    scales: Vector
    xx: float  # the covariance in pixels, before the pixel filter
    xy: float
    yy: float
    det: float
    filtered_det: float
    opacity: float


@helper
def _pose(pose: np.ndarray) -> tuple[Matrix, Vector]:
    return (read(pose, 0, 0), read(pose, 1, 0), read(pose, 2, 0)), (pose[0, 3], pose[1, 3], pose[2, 3])


@helper
def _project(table: np.ndarray, i: int, rotation: Matrix, translation: Vector, lens: Lens) -> _Projected:
    x, y, z = add(apply(rotation, read(table, i, MEAN)), translation)
    limited_x = min(max(x / z, lens.least_x), lens.most_x)
    limited_y = min(max(y / z, lens.least_y), lens.most_y)
    row_x = scaled(lens.fx / z, mix(1.0, rotation[0], -limited_x, rotation[2]))
    row_y = scaled(lens.fy / z, mix(1.0, rotation[1], -limited_y, rotation[2]))

    w, axis = np.float64(table[i, QUATERNION]), read(table, i, QUATERNION + 1)
    length = sqrt(w * w + dot(axis, axis))
    w, axis = w / length, scaled(1 / length, axis)
    local_x, local_y = rotate(-w, axis, row_x), rotate(-w, axis, row_y)
    log_scales = read(table, i, LOG_SCALE)
    scales = exp(log_scales[0]), exp(log_scales[1]), exp(log_scales[2])

    a, b = times(scales, local_x), times(scales, local_y)
    xx, xy, yy = dot(a, a), dot(a, b), dot(b, b)
    det = dot(cross(a, b), cross(a, b))  # xx yy - xy^2, in a form that stays exact for needles
    filtered_det = det + lens.blur * (xx + yy + lens.blur)
    opacity = 1 / (1 + exp(-np.float64(table[i, OPACITY_LOGIT])))
    return _Projected(
        z, x / z, y / z, limited_x, limited_y, row_x, row_y, length, w, axis,
        local_x, local_y, scales, xx, xy, yy, det, filtered_det, opacity,
    )  # fmt: skip


@helper
def _span(centre: float, radius: float, size: float) -> tuple[int, int]:
    """The blocks that hold a pixel centre within `radius`; (0, 0) if there is none."""
    first, last = max(centre - radius - 0.5, 0.0), min(centre + radius - 0.5, size - 1)
    if not (first <= last and ceil(first) <= floor(last)):
        return 0, 0
    return ceil(first) // f.BLOCK, floor(last) // f.BLOCK + 1


@helper
def _forward_row(
    table: np.ndarray, i: int, pose: np.ndarray, lens: Lens, linear: bool, out: np.ndarray, boxes: np.ndarray
) -> None:
    rotation, translation = _pose(pose)
    p = _project(table, i, rotation, translation, lens)
    opacity = p.opacity * sqrt(p.det / p.filtered_det)
    if not (p.z >= lens.near and opacity >= LEAST_ALPHA):
        return
    log_opacity = log(opacity)
    reach = 2 * (log_opacity - log(LEAST_ALPHA))  # squared, in standard deviations
    x, y = lens.fx * p.slope_x + lens.cx, lens.fy * p.slope_y + lens.cy
    left, right = _span(x, sqrt(reach * (p.xx + lens.blur)), lens.width)
    top, bottom = _span(y, sqrt(reach * (p.yy + lens.blur)), lens.height)
    if not (right and bottom):
        return
    boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = left, right, top, bottom
    out[i, f.X], out[i, f.Y], out[i, f.DEPTH], out[i, f.LOG_OPACITY] = x, y, p.z, log_opacity
    out[i, f.XX] = (p.yy + lens.blur) / p.filtered_det
    out[i, f.XY] = -p.xy / p.filtered_det
    out[i, f.YY] = (p.xx + lens.blur) / p.filtered_det
    ray = add(read(table, i, MEAN), apply_transposed(rotation, translation))
    out[i, f.RED], out[i, f.GREEN], out[i, f.BLUE] = shade(table, i, ray, linear)


@threaded
def forward(table: np.ndarray, pose: np.ndarray, lens: Lens, linear: bool) -> tuple[np.ndarray, np.ndarray]:
    """Footprints [N, COLUMNS] and their boxes [N, 4]. A Gaussian that covers no pixel has an all-zero box."""
    footprints = np.empty((len(table), f.COLUMNS), np.float32)
    boxes = np.zeros((len(table), 4), np.int32)
    for i in prange(len(table)):
        _forward_row(table, i, pose, lens, linear, footprints, boxes)
    return footprints, boxes


@helper
def _covariance_backward(p: _Projected, blur: float, g: np.ndarray, i: int) -> tuple[Vector, Vector]:
    """Through the inverse and the filter's thinning, to the gradients of scales * local_x and scales * local_y."""
    g_xx, g_xy, g_yy = scaled(1 / p.filtered_det, read(g, i, f.XX))
    g_det = g[i, f.LOG_OPACITY] / (2 * p.det)
    weighted = g_xx * (p.yy + blur) - g_xy * p.xy + g_yy * (p.xx + blur)
    g_filtered_det = -(weighted + g[i, f.LOG_OPACITY] / 2) / p.filtered_det
    of_xx = g_yy + g_filtered_det * (p.yy + blur) + g_det * p.yy
    of_yy = g_xx + g_filtered_det * (p.xx + blur) + g_det * p.xx
    of_xy = -g_xy - 2 * p.xy * (g_filtered_det + g_det)
    a, b = times(p.scales, p.local_x), times(p.scales, p.local_y)
    return mix(2 * of_xx, a, of_xy, b), mix(2 * of_yy, b, of_xy, a)


@helper
def _shape_backward(p: _Projected, blur: float, g: np.ndarray, i: int, out: np.ndarray) -> tuple[Vector, Vector]:
    """Write the gradients of opacity, scales and quaternion; return those of the rows of J W."""
    g_a, g_b = _covariance_backward(p, blur, g, i)
    g_local_x, g_local_y = times(p.scales, g_a), times(p.scales, g_b)
    out[i, OPACITY_LOGIT] = g[i, f.LOG_OPACITY] * (1 - p.opacity)
    accumulate(out, i, LOG_SCALE, add(times(g_local_x, p.local_x), times(g_local_y, p.local_y)))
    # A turn by t in the Gaussian's own frame takes q to q (1, t / 2), so the gradient is 2 q (0, torque).
    torque = mix(2 / p.length, cross(g_local_x, p.local_x), 2 / p.length, cross(g_local_y, p.local_y))
    out[i, QUATERNION] = -dot(p.axis, torque)
    accumulate(out, i, QUATERNION + 1, mix(p.w, torque, 1.0, cross(p.axis, torque)))
    return rotate(p.w, p.axis, g_local_x), rotate(p.w, p.axis, g_local_y)


@helper
def _backward_row(
    table: np.ndarray,
    i: int,
    pose: np.ndarray,
    lens: Lens,
    linear: bool,
    g: np.ndarray,
    of_table: np.ndarray,
    of_pose: np.ndarray,
    scratch: np.ndarray,
) -> None:
    rotation, translation = _pose(pose)
    p = _project(table, i, rotation, translation, lens)
    g_row_x, g_row_y = _shape_backward(p, lens.blur, g, i, of_table)
    g_z = g[i, f.DEPTH] - (dot(p.row_x, g_row_x) + dot(p.row_y, g_row_y)) / p.z
    g_first, g_second = scaled(lens.fx / p.z, g_row_x), scaled(lens.fy / p.z, g_row_y)
    g_rotation = g_first, g_second, mix(-p.limited_x, g_first, -p.limited_y, g_second)
    g_slope_x = lens.fx * g[i, f.X] - (p.slope_x == p.limited_x) * dot(rotation[2], g_first)
    g_slope_y = lens.fy * g[i, f.Y] - (p.slope_y == p.limited_y) * dot(rotation[2], g_second)
    g_in_camera = g_slope_x / p.z, g_slope_y / p.z, g_z - (g_slope_x * p.slope_x + g_slope_y * p.slope_y) / p.z

    mean = read(table, i, MEAN)
    ray = add(mean, apply_transposed(rotation, translation))
    g_ray = shade_backward(table, i, ray, linear, read(g, i, f.RED), of_table, scratch)
    accumulate(of_table, i, MEAN, add(apply_transposed(rotation, g_in_camera), g_ray))
    for row in range(3):
        accumulate(of_pose, row, 0, add(g_rotation[row], mix(g_in_camera[row], mean, translation[row], g_ray)))
        of_pose[row, 3] += g_in_camera[row] + dot(rotation[row], g_ray)


@threaded
def backward(
    table: np.ndarray, pose: np.ndarray, lens: Lens, linear: bool, g: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """From the footprints' gradients `g` to the table's, and each thread's share [threads, 4, 4] of the pose's."""
    of_table, of_poses = np.empty_like(table), np.empty((threads, 4, 4))
    for thread in prange(threads):
        of_pose, scratch = np.zeros((4, 4)), np.zeros(16)
        for start in range(thread * _CHUNK, len(table), threads * _CHUNK):
            for i in range(start, min(start + _CHUNK, len(table))):
                for column in range(table.shape[1]):
                    of_table[i, column] = 0
                if g[i, f.PULL_X] or g[i, f.RED] or g[i, f.GREEN] or g[i, f.BLUE] or g[i, f.LOG_OPACITY]:
                    _backward_row(table, i, pose, lens, linear, g, of_table, of_pose, scratch)
        for cell in range(16):
            of_poses[thread, cell // 4, cell % 4] = of_pose[cell // 4, cell % 4]
    return of_table, of_poses
