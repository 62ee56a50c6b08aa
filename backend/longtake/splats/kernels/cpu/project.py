"""From Gaussians to their footprints on the picture, and gradients back to the Gaussians and the pose, 16 at a time."""

from math import ceil, floor

import numpy as np
from numba import prange

from longtake.splats.gaussians import HARMONICS
from longtake.splats.kernels import footprints as f
from longtake.splats.kernels.cpu.compile import threaded
from longtake.splats.kernels.cpu.lanes import WIDTH, full, load, store
from longtake.splats.kernels.footprints import Lens
from longtake.splats.kernels.projection import Row, bounds, project, project_backward, ray_to
from longtake.splats.kernels.shading import decoded, decoded_backward, harmonics_along, harmonics_backward
from longtake.splats.kernels.vectors import Vector, add, dot, scaled

BLOCK = 4  # pixels are shaded in squares of this side. A box is [left, right, top, bottom) in such blocks.
_CHUNK = 512  # rows that a thread takes at a time


def _pose(pose: np.ndarray) -> Row:
    return (read(pose, 0, 0), read(pose, 1, 0), read(pose, 2, 0)), (pose[0, 3], pose[1, 3], pose[2, 3])


def read(array: np.ndarray, row: int, column: int) -> Vector:
    return array[row, column], array[row, column + 1], array[row, column + 2]


def _gather(array: np.ndarray, rows: np.ndarray, start: int, lanes: np.ndarray) -> int:
    """Turn rows[start:] into the lanes of [columns, WIDTH], and say how many fit. The last fills any left over."""
    count = min(WIDTH, len(rows) - start)
    for lane in range(WIDTH):
        row = rows[start + min(lane, count - 1)]
        for column in range(array.shape[1]):
            lanes[column, lane] = array[row, column]
    return count


def _three(lanes: np.ndarray, column: int) -> Vector:
    return load(lanes, column * WIDTH), load(lanes, (column + 1) * WIDTH), load(lanes, (column + 2) * WIDTH)


def _twelve(lanes: np.ndarray, column: int) -> Row:
    return _three(lanes, column) + _three(lanes, column + 3) + _three(lanes, column + 6) + _three(lanes, column + 9)


def _write(lanes: np.ndarray, column: int, values: Row) -> None:
    for index in range(len(values)):
        store(lanes, (column + index) * WIDTH, values[index])


def _span(least: float, most: float, size: float) -> tuple[int, int]:
    """The blocks that hold a pixel's centre from `least` to `most`; (0, 0) if there is none."""
    first, last = ceil(max(least - 0.5, 0.0)), floor(min(most - 0.5, size - 1))
    return (first // BLOCK, last // BLOCK + 1) if first <= last else (0, 0)


def _project(table: np.ndarray, pose: Row, lens: Lens, linear: bool, out: np.ndarray) -> None:
    """Lanes in and out: the footprints, then whether they are seen and half their width and height."""
    shape = _twelve(table, 0)
    p = project(shape, pose, lens)
    is_seen, x, y, half_width, half_height = bounds(p, lens)
    harmonics, color = harmonics_along(ray_to(shape, pose)), (full(0.5), full(0.5), full(0.5))
    for k in range((len(table) - HARMONICS) // 3):
        color = add(color, scaled(harmonics[k], _three(table, HARMONICS + 3 * k)))
    channels = decoded(color[0], linear), decoded(color[1], linear), decoded(color[2], linear), p.z
    _write(out, 0, (x, y, p.across, p.shear, p.down, p.log_opacity, *channels, is_seen, half_width, half_height))


@threaded
def forward(table: np.ndarray, pose: np.ndarray, lens: Lens, linear: bool) -> tuple[np.ndarray, np.ndarray]:
    """Footprints [N, COLUMNS] and their boxes [N, 4]. A Gaussian that covers no pixel has an all-zero box."""
    footprints, boxes = np.empty((len(table), f.COLUMNS), np.float32), np.zeros((len(table), 4), np.int32)
    rows = np.arange(len(table))
    for chunk in prange((len(table) + _CHUNK - 1) // _CHUNK):
        lanes, out = np.empty((table.shape[1], WIDTH), np.float32), np.empty((f.COLUMNS + 3, WIDTH), np.float32)
        for start in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(table)), WIDTH):
            count = _gather(table, rows, start, lanes)
            _project(lanes, _pose(pose), lens, linear, out)
            for lane in range(count):
                if out[f.COLUMNS, lane]:
                    i, x, y = start + lane, out[f.X, lane], out[f.Y, lane]
                    left, right = _span(x - out[f.COLUMNS + 1, lane], x + out[f.COLUMNS + 1, lane], lens.width)
                    top, bottom = _span(y - out[f.COLUMNS + 2, lane], y + out[f.COLUMNS + 2, lane], lens.height)
                    if right and bottom:
                        boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = left, right, top, bottom
                        for column in range(f.COLUMNS):
                            footprints[i, column] = out[column, lane]
    return footprints, boxes


def _differentiate(
    table: np.ndarray, pose: Row, lens: Lens, linear: bool, color: Vector, g: Row, scratch: np.ndarray
) -> None:
    """Lanes in and out: `table` becomes its gradient, and the pose's goes to `scratch` after 16 rows of zeros."""
    red, green = decoded_backward(color[0], g[f.RED], linear), decoded_backward(color[1], g[f.GREEN], linear)
    shape, of_srgb = _twelve(table, 0), (red, green, decoded_backward(color[2], g[f.BLUE], linear))
    ray = ray_to(shape, pose)
    harmonics = harmonics_along(ray)
    for k in range((len(table) - HARMONICS) // 3):
        store(scratch, k * WIDTH, dot(_three(table, HARMONICS + 3 * k), of_srgb))
        _write(table, HARMONICS + 3 * k, scaled(harmonics[k], of_srgb))
    of_ray = harmonics_backward(ray, _twelve(scratch, 0) + _twelve(scratch, 12))
    of_shape, of_pose = project_backward(shape, pose, lens, g, of_ray)
    _write(table, 0, of_shape)
    _write(scratch, 16, of_pose)


@threaded
def backward(
    table: np.ndarray,
    pose: np.ndarray,
    lens: Lens,
    linear: bool,
    footprints: np.ndarray,
    of_footprints: np.ndarray,
    rows: np.ndarray,
    of_table: np.ndarray,
) -> np.ndarray:
    """Write the gradients of the `rows` that were drawn, and return each chunk's share [chunks, 16] of the pose's."""
    of_poses = np.zeros(((len(rows) + _CHUNK - 1) // _CHUNK, 16))
    for chunk in prange(len(of_poses)):
        lanes, scratch = np.empty((table.shape[1], WIDTH), np.float32), np.zeros((28, WIDTH), np.float32)
        drawn, g = np.empty((f.COLUMNS, WIDTH), np.float32), np.empty((f.GRADIENT_COLUMNS, WIDTH), np.float32)
        for start in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(rows)), WIDTH):
            count = _gather(table, rows, start, lanes)
            _gather(footprints, rows, start, drawn)
            _gather(of_footprints, rows, start, g)
            _differentiate(lanes, _pose(pose), lens, linear, _three(drawn, f.RED), _twelve(g, 0), scratch)
            for lane in range(count):
                for column in range(table.shape[1]):
                    of_table[rows[start + lane], column] = lanes[column, lane]
                for cell in range(12):
                    of_poses[chunk, cell] += scratch[16 + cell, lane]
    return of_poses
