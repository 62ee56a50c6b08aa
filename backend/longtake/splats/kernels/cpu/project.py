"""From Gaussians to their footprints on the picture, and gradients back to the Gaussians and the pose."""

from math import ceil, floor

import numpy as np
from numba import prange

from longtake.splats.gaussians import HARMONICS
from longtake.splats.kernels import footprints as f
from longtake.splats.kernels.cpu.compile import threaded
from longtake.splats.kernels.footprints import Lens
from longtake.splats.kernels.projection import Row, bounds, project, project_backward, ray_to
from longtake.splats.kernels.shading import decoded, decoded_backward, harmonics_along, harmonics_backward
from longtake.splats.kernels.vectors import Vector, add, dot, scaled

BLOCK = 4  # pixels are shaded in squares of this side. A box is [left, right, top, bottom) in such blocks.
_CHUNK = 256  # rows that a thread takes at a time, in turn with the others


def read(array: np.ndarray, row: int, column: int) -> Vector:
    return np.float64(array[row, column]), np.float64(array[row, column + 1]), np.float64(array[row, column + 2])


def _write(array: np.ndarray, row: int, column: int, values: Row) -> None:
    for index in range(len(values)):
        array[row, column + index] = values[index]


def _twelve(array: np.ndarray, row: int) -> Row:
    return read(array, row, 0) + read(array, row, 3) + read(array, row, 6) + read(array, row, 9)


def _pose(pose: np.ndarray) -> Row:
    return (read(pose, 0, 0), read(pose, 1, 0), read(pose, 2, 0)), (pose[0, 3], pose[1, 3], pose[2, 3])


def span(least: float, most: float, size: float) -> tuple[int, int]:
    """The blocks that hold a pixel's centre from `least` to `most`; (0, 0) if there is none."""
    first, last = ceil(max(least - 0.5, 0.0)), floor(min(most - 0.5, size - 1))
    return (first // BLOCK, last // BLOCK + 1) if first <= last else (0, 0)


def _forward_row(
    table: np.ndarray, i: int, pose: Row, lens: Lens, linear: bool, out: np.ndarray, boxes: np.ndarray
) -> None:
    shape = _twelve(table, i)
    p = project(shape, pose, lens)
    is_seen, x, y, half_width, half_height = bounds(p, lens)
    if not is_seen:
        return
    across, down = span(x - half_width, x + half_width, lens.width), span(y - half_height, y + half_height, lens.height)
    if across[1] and down[1]:
        harmonics, color = harmonics_along(ray_to(shape, pose)), (0.5, 0.5, 0.5)
        for k in range((table.shape[1] - HARMONICS) // 3):
            color = add(color, scaled(harmonics[k], read(table, i, HARMONICS + 3 * k)))
        channels = decoded(color[0], linear), decoded(color[1], linear), decoded(color[2], linear), p.z
        _write(out, i, 0, (x, y, p.across, p.shear, p.down, p.log_opacity) + channels)
        _write(boxes, i, 0, across + down)


@threaded
def forward(table: np.ndarray, pose: np.ndarray, lens: Lens, linear: bool) -> tuple[np.ndarray, np.ndarray]:
    """Footprints [N, COLUMNS] and their boxes [N, 4]. A Gaussian that covers no pixel has an all-zero box."""
    footprints = np.empty((len(table), f.COLUMNS), np.float32)
    boxes = np.zeros((len(table), 4), np.int32)
    for i in prange(len(table)):
        _forward_row(table, i, _pose(pose), lens, linear, footprints, boxes)
    return footprints, boxes


def _of_srgb(color: Vector, g: Row, linear: bool) -> Vector:
    red, green = decoded_backward(color[0], g[f.RED], linear), decoded_backward(color[1], g[f.GREEN], linear)
    return red, green, decoded_backward(color[2], g[f.BLUE], linear)


@threaded
def backward(
    table: np.ndarray,
    pose: np.ndarray,
    lens: Lens,
    linear: bool,
    footprints: np.ndarray,
    of_footprints: np.ndarray,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The table's gradient, and each thread's share [threads, 16] of the pose's."""
    of_table, of_poses = np.empty_like(table), np.empty((threads, 16))
    for thread in prange(threads):
        of_pose, of_harmonics, camera = np.zeros(16), np.zeros(16), _pose(pose)
        for start in range(thread * _CHUNK, len(table), threads * _CHUNK):
            for i in range(start, min(start + _CHUNK, len(table))):
                g = _twelve(of_footprints, i)
                if not (g[f.PULL_X] or g[f.RED] or g[f.GREEN] or g[f.BLUE] or g[f.Q]):
                    for column in range(table.shape[1]):
                        of_table[i, column] = 0
                    continue
                shape, of_srgb = _twelve(table, i), _of_srgb(read(footprints, i, f.RED), g, linear)
                ray = ray_to(shape, camera)
                harmonics = harmonics_along(ray)
                for k in range((table.shape[1] - HARMONICS) // 3):
                    _write(of_table, i, HARMONICS + 3 * k, scaled(harmonics[k], of_srgb))
                    of_harmonics[k] = dot(read(table, i, HARMONICS + 3 * k), of_srgb)
                of_shape, of_camera = project_backward(shape, camera, lens, g, harmonics_backward(ray, of_harmonics))
                _write(of_table, i, 0, of_shape)
                for cell in range(12):
                    of_pose[cell] += of_camera[cell]
        for cell in range(16):
            of_poses[thread, cell] = of_pose[cell]
    return of_table, of_poses
