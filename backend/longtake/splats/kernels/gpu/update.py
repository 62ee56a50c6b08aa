"""From the footprints' gradients to the table's, which is either written out or spent at once on a step of Adam."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from longtake.formats.harmonics import MAX_DEGREE
from longtake.splats.gaussians import HARMONICS, LOG_SCALE, MEAN, OPACITY_LOGIT, QUATERNION
from longtake.splats.kernels.footprints import COLUMNS, GRADIENT_COLUMNS, PULL_X, PULL_Y, RED, SHARPNESS, Lens
from longtake.splats.kernels.gpu.compile import WARP, Pointer, kernel
from longtake.splats.kernels.gpu.project import load_pose
from longtake.splats.kernels.gpu.warps import Row, add_sums, load_packed, load_row, provided
from longtake.splats.kernels.moments import adam, unbiasing
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.projection import project_backward, ray_to
from longtake.splats.kernels.shading import decoded_backward, harmonics_along, harmonics_backward
from longtake.splats.kernels.vectors import dot, scaled
from longtake.splats.population import Population


class Penalties(NamedTuple):
    anchor: float  # the loss's weight
    anchor_scale: float  # turns a sum of squared drifts into the anchor term
    anchors_all: float  # 1 or 0
    overdraw: float


def _footprint_gradient(of_footprints: Pointer, row: Real, count: Real) -> Row:
    """It, and whether the footprint added to any pixel."""
    g = load_packed(of_footprints + row.to(tl.int64) * GRADIENT_COLUMNS, row < count, GRADIENT_COLUMNS)
    size = tl.zeros_like(g[0])
    for column in tl.static_range(GRADIENT_COLUMNS):
        size += tl.abs(g[column])
    return g, size > 0


def _of_srgb(footprints: Pointer, row: Real, g: Row, is_drawn: Real, linear: Real) -> Row:
    color, of_srgb = load_packed(footprints + row.to(tl.int64) * COLUMNS + RED, is_drawn, 4), ()
    for channel in tl.static_range(3):
        of_srgb += (decoded_backward(color[channel], g[RED + channel], linear != 0),)
    return of_srgb


def _of_band(harmonics: Row, of_srgb: Row, band: tl.constexpr) -> Row:
    """The gradients of the coefficients of one degree."""
    gradients: Row = ()
    for k in tl.static_range(band * band, (band + 1) * (band + 1)):
        gradients += scaled(harmonics[k], of_srgb)
    return gradients


def _of_harmonics(coefficients: Row, of_srgb: Row) -> Row:
    gradients: Row = ()
    for k in tl.static_range(0, len(coefficients), 3):
        gradients += (dot((coefficients[k], coefficients[k + 1], coefficients[k + 2]), of_srgb),)
    return gradients


def _masked(row: Row, mask: Real) -> Row:
    masked: Row = ()
    for index in tl.static_range(len(row)):
        masked += (tl.where(mask, row[index], 0.0),)
    return masked


def _of_shape(shape: Row, camera: Row, lens: Lens, g: Row, of_harmonics: Row, is_drawn: Real) -> Row:
    """And the pose's. What is not drawn may be behind the camera, where the maths gives nonsense."""
    of_ray = harmonics_backward(ray_to(shape, camera), of_harmonics)
    of_shape, of_pose = project_backward(shape, camera, lens, g, of_ray)
    return _masked(of_shape, is_drawn), _masked(of_pose, is_drawn)


def _store_row(first: Pointer, stride: Real, row: Row, mask: Real) -> None:
    for index in tl.static_range(len(row)):
        tl.store(first + index * stride, row[index], mask)


@kernel
def _differentiate(
    table: Pointer, count: Real, columns: Real, pose: Pointer, lens: Lens, linear: Real,
    footprints: Pointer, of_footprints: Pointer, of_table: Pointer, of_pose: Pointer,
) -> None:  # fmt: skip
    row, stride = tl.program_id(0) * WARP + tl.arange(0, WARP), count.to(tl.int64)
    g, is_drawn = _footprint_gradient(of_footprints, row, count)
    shape, camera = load_row(table + row, stride, is_drawn, HARMONICS), load_pose(pose)
    harmonics, of_srgb = harmonics_along(ray_to(shape, camera)), _of_srgb(footprints, row, g, is_drawn, linear)
    of_harmonics: Row = ()
    for band in tl.static_range(MAX_DEGREE + 1):
        column = HARMONICS + 3 * band * band
        at, is_used = column * stride + row, provided(column < columns, is_drawn)
        of_harmonics += _of_harmonics(load_row(table + at, stride, is_used, 6 * band + 3), of_srgb)
        _store_row(of_table + at, stride, _of_band(harmonics, of_srgb, band), is_used)
    of_shape, of_camera = _of_shape(shape, camera, lens, g, of_harmonics, is_drawn)
    _store_row(of_table + row, stride, of_shape, is_drawn)
    add_sums(of_pose, of_camera)


def _descend(state: Row, column: Real, gradients: Row, rates: Row, is_read: Real, is_written: Real) -> Row:
    """Adam on some adjacent columns, which it returns as they were. All loads come first, to be in flight together."""
    table, momentum, variance, stride, betas = state
    at = column * stride
    values = load_row(table + at, stride, is_read, len(gradients))
    momenta = load_row(momentum + at, stride, is_written, len(gradients))
    variances = load_row(variance + at, stride, is_written, len(gradients))
    for index in tl.static_range(len(gradients)):
        m, v, direction = adam(momenta[index], variances[index], gradients[index], betas)
        tl.store(momentum + at + index * stride, m, is_written)
        tl.store(variance + at + index * stride, v, is_written)
        tl.store(table + at + index * stride, values[index] - rates[index] * direction, is_written)
    return values


def _penalised(of_shape: Row, shape: Row, ray: Row, anchor: Row, tether: Real, lens: Lens, penalties: Penalties) -> Row:
    """With the gradients of the anchor and overdraw losses added; and the anchor term."""
    drift = shape[MEAN] - anchor[0], shape[MEAN + 1] - anchor[1], shape[MEAN + 2] - anchor[2]
    overdraw = 2 * penalties.overdraw / tl.maximum(dot(ray, ray), lens.near * lens.near)
    gradients: Row = ()
    for column in tl.static_range(HARMONICS):
        gradient = of_shape[column]
        if column < LOG_SCALE:
            gradient += 2 * penalties.anchor * tether * drift[column - MEAN]
        elif column < QUATERNION:
            gradient += overdraw * tl.exp(2 * shape[column])
        gradients += (gradient,)
    return gradients, tether * dot(drift, drift)


@kernel
def _learn(
    table: Pointer, count: Real, columns: Real, pose: Pointer, lens: Lens, linear: Real,
    footprints: Pointer, of_footprints: Pointer, rates: Pointer, betas: Row, penalties: Penalties,
    anchor: Pointer, dense: Pointer, reach: Pointer, momentum: Pointer, variance: Pointer, visits: Pointer,
    pulls: Pointer, views: Pointer, stalled: Pointer, learns: Real, sums: Pointer,
) -> None:  # fmt: skip
    row, stride = tl.program_id(0) * WARP + tl.arange(0, WARP), count.to(tl.int64)
    g, is_drawn = _footprint_gradient(of_footprints, row, count)
    is_read = is_drawn | provided(penalties.anchors_all > 0, row < count)
    if (tl.max(is_read.to(tl.int32)) > 0) & (tl.load(stalled) == 0):
        is_written = provided(learns != 0, is_read)
        shape, camera = load_row(table + row, stride, is_read, HARMONICS), load_pose(pose)
        ray, of_srgb = ray_to(shape, camera), _of_srgb(footprints, row, g, is_drawn, linear)
        visit, pace = tl.load(visits + row, is_read, 0.0) + 1, tl.load(reach + row, is_read, 0.0)
        is_tethered = tl.load(dense + row, is_read, 0) + penalties.anchors_all > 0
        pull_x, pull_y = SHARPNESS / 2 * lens.width * g[PULL_X], SHARPNESS / 2 * lens.height * g[PULL_Y]
        tl.atomic_add(pulls + row, tl.sqrt(pull_x * pull_x + pull_y * pull_y), is_drawn & is_written, sem="relaxed")
        tl.atomic_add(views + row, 1.0, is_drawn & is_written, sem="relaxed")
        tl.store(visits + row, visit, is_written)

        state, unbias = (table + row, momentum + row, variance + row, stride, betas), unbiasing(visit, betas)
        harmonics, of_harmonics = harmonics_along(ray), ()
        for band in tl.static_range(MAX_DEGREE + 1):
            column = HARMONICS + 3 * band * band
            gradients, is_used = _of_band(harmonics, of_srgb, band), column < columns
            rate = unbias * tl.load(rates + column)
            old = _descend(
                state,
                column,
                gradients,
                [rate for _ in gradients],
                provided(is_used, is_read),
                provided(is_used, is_written),
            )
            of_harmonics += _of_harmonics(old, of_srgb)

        of_shape, of_camera = _of_shape(shape, camera, lens, g, of_harmonics, is_drawn)
        tether = tl.where(is_read & is_tethered, penalties.anchor_scale, 0.0)
        held = load_row(anchor + row, stride, is_read & is_tethered, 3)
        of_shape, anchor_term = _penalised(of_shape, shape, ray, held, tether, lens, penalties)
        paces: Row = ()
        for index in tl.static_range(OPACITY_LOGIT + 1):
            paces += (unbias * tl.load(rates + index) * (pace if index < LOG_SCALE else 1.0),)
        _descend(state, MEAN, of_shape, paces, is_written, is_written)
        add_sums(sums, (anchor_term,) + of_camera)


def differentiate(table: Tensor, pose: Tensor, lens: Lens, linear: bool, *footprints: Tensor) -> tuple[Tensor, Tensor]:
    """Given the footprints and their gradients, those of the table and the pose."""
    gradients = torch.zeros_like(table), torch.zeros_like(pose)
    scene = table, *table.shape, pose, lens, int(linear)
    _differentiate[(triton.cdiv(len(table), WARP),)](*scene, *footprints, *gradients, num_warps=1)
    return gradients


def learn(
    p: Population,
    view: tuple[int, Tensor, Lens, bool],
    footprints: tuple[Tensor, Tensor],
    descent: tuple[Tensor, tuple[float, float], Penalties],
    stalled: Tensor,
    learns: bool,
    sums: Tensor,
) -> None:
    """Add the anchor term and the pose's gradient to [13] `sums` and, if it `learns`, step the Gaussians that were drawn.

    `view` is the columns in use, the pose, the lens and whether blending is linear; `descent` is the rates by column,
    Adam's betas and the penalties. Nothing happens if [1] `stalled` is set.
    """
    memories = p.anchor, p.dense, p.reach, p.momentum, p.variance, p.visits, p.pull, p.views
    scene = p.table, len(p), *view[:3], int(view[3])
    _learn[(triton.cdiv(len(p), WARP),)](
        *scene, *footprints, *descent, *memories, stalled, int(learns), sums, num_warps=1
    )
