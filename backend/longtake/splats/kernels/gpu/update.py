"""From the footprints' gradients to the table's, which is either written out or spent at once on a step of Adam."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.splats.gaussians import HARMONICS, LOG_SCALE, VIEW_DEPENDENT
from longtake.splats.kernels.footprints import ACROSS, COLUMNS, GRADIENT_COLUMNS, Q_UNSIGNED, RED, SUMS, Lens, pulls
from longtake.splats.kernels.gpu.clusters import CLUSTER, Clusters, load_pose
from longtake.splats.kernels.gpu.compile import WARP, Pointer, kernel
from longtake.splats.kernels.gpu.warps import (
    STACK,
    Row,
    add_sums,
    load_packed,
    load_row,
    provided,
    stacked,
    store_packed,
    unstacked,
)
from longtake.splats.kernels.moments import adam, unbiasing
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.projection import mean_of, project_backward, ray_to
from longtake.splats.kernels.shading import decoded_backward, harmonics_along, harmonics_backward
from longtake.splats.kernels.vectors import add, dot, scaled
from longtake.splats.population import Population

_TURNS = CLUSTER // WARP


class Penalties(NamedTuple):
    anchor: float  # the loss's weight
    anchor_scale: float  # turns a sum of squared drifts into the anchor term
    anchors_all: float  # 1 or 0
    overdraw: float


def _footprint_gradient(of_footprints: Pointer, row: Real, count: Real) -> Row:
    """It, and whether the footprint added to any pixel."""
    g = load_packed(of_footprints + row * GRADIENT_COLUMNS, row < count, GRADIENT_COLUMNS)
    size = tl.zeros_like(g[0])
    for column in tl.static_range(SUMS):
        size += tl.abs(g[column])
    return g, size > 0


def _of_srgb(footprints: Pointer, row: Real, g: Row, is_drawn: Real, linear: Real) -> Row:
    color = load_row(footprints + row * COLUMNS + RED, 1, is_drawn, 3)
    return [decoded_backward(color[channel], g[RED + channel], linear != 0) for channel in (0, 1, 2)]


def _pull(footprints: Pointer, row: Real, g: Row, is_drawn: Real) -> Row:
    across, shear, down = load_row(footprints + row * COLUMNS + ACROSS, 1, is_drawn, 3)
    return pulls(g[Q_UNSIGNED], across, shear, down)


def _cells(row: Real, count: Real, first: Real, step: Real, end: Real, mask: Real) -> Row:
    """Evenly spaced columns [STACK, 1]; where they are in a table for each row [STACK, WARP]; and which exist."""
    columns = first + step * tl.arange(0, STACK)[:, None]
    return columns, columns * count + row[None], (columns < end) & mask[None]


def _of_shape(shape: Row, camera: Row, lens: Lens, g: Row, of_harmonics: Real, is_drawn: Real) -> Row:
    """Stacked, and the pose's too. What is not drawn may be behind the camera, where the maths gives nonsense."""
    of_ray = harmonics_backward(ray_to(shape, camera), unstacked(of_harmonics, STACK))
    of_shape, of_pose = project_backward(shape, camera, lens, g, of_ray)
    of_camera = unstacked(tl.where(is_drawn[None], stacked(of_pose), 0.0), len(of_pose))
    return tl.where(is_drawn[None], stacked(of_shape), 0.0), of_camera


@kernel
def _differentiate(
    table: Pointer, count: Real, columns: Real, pose: Pointer, lens: Lens, linear: Real,
    footprints: Pointer, of_footprints: Pointer, of_table: Pointer, of_pose: Pointer, pull: Pointer,
) -> None:  # fmt: skip
    row = tl.program_id(0) * WARP + tl.arange(0, WARP)
    g, is_drawn = _footprint_gradient(of_footprints, row, count)
    _, shape_cells, in_shape = _cells(row, count, 0, 1, HARMONICS, is_drawn)
    shape, camera = unstacked(tl.load(table + shape_cells, in_shape, 0.0), HARMONICS), load_pose(pose)
    harmonics, of_harmonics = stacked(harmonics_along(ray_to(shape, camera))), tl.zeros([STACK, WARP], tl.float32)
    of_srgb = _of_srgb(footprints, row, g, is_drawn, linear)
    for channel in tl.static_range(3):
        _, cells, exists = _cells(row, count, HARMONICS + channel, 3, columns, is_drawn)
        of_harmonics += tl.load(table + cells, exists, 0.0) * of_srgb[channel][None]
        tl.store(of_table + cells, harmonics * of_srgb[channel][None], exists)
    of_shape, of_camera = _of_shape(shape, camera, lens, g, of_harmonics, is_drawn)
    tl.store(of_table + shape_cells, of_shape, in_shape)
    add_sums(of_pose, of_camera)
    store_packed(pull + 2 * row, _pull(footprints, row, g, is_drawn), row < count)


def _descend(state: Row, where: Row, gradients: Real, pace: Real) -> Real:
    """Adam on some `_cells`. Returns the factors that normalise their gradients."""
    table, momentum, variance, rates, betas, unbias, is_free = state
    columns, cells, exists = where
    is_written = exists & is_free[None]
    values, rate = tl.load(table + cells, is_written), tl.load(rates + columns)
    m, v = tl.load(momentum + cells, is_written), tl.load(variance + cells, is_written)
    m, v, direction, normaliser = adam(m, v, gradients, betas, unbias)
    tl.store(momentum + cells, m, is_written)
    tl.store(variance + cells, v, is_written)
    tl.store(table + cells, values - rate * pace * direction, is_written)
    return normaliser


def _penalties(shape: Row, ray: Row, anchor: Row, tether: Real, lens: Lens, penalties: Penalties) -> Row:
    """The gradients of the anchor and overdraw losses, stacked; and the anchor term."""
    drift = add(mean_of(shape), scaled(-1.0, anchor))
    squares = tl.exp(2 * shape[LOG_SCALE]), tl.exp(2 * shape[LOG_SCALE + 1]), tl.exp(2 * shape[LOG_SCALE + 2])
    of_scales = scaled(2 * penalties.overdraw / tl.maximum(dot(ray, ray), lens.near * lens.near), squares)
    return stacked(scaled(2 * penalties.anchor * tether, drift) + of_scales), tether * dot(drift, drift)


@kernel
def _learn(
    table: Pointer, count: Real, columns: Real, pose: Pointer, lens: Lens, linear: Real,
    footprints: Pointer, of_footprints: Pointer, seen: Pointer, rates: Pointer, betas: Row, penalties: Penalties,
    anchor: Pointer, dense: Pointer, reach: Pointer, frozen: Pointer, momentum: Pointer, variance: Pointer,
    visits: Pointer, pull: Pointer, views: Pointer, stalled: Pointer, learns: Real, sums: Pointer,
) -> None:  # fmt: skip
    turn = tl.program_id(0)
    if turn < tl.load(seen) * _TURNS:
        row = tl.load(seen + 1 + turn // _TURNS) * CLUSTER + turn % _TURNS * WARP + tl.arange(0, WARP)
        g, is_drawn = _footprint_gradient(of_footprints, row, count)
        is_active = is_drawn | provided(penalties.anchors_all > 0, row < count)
        if (tl.max(is_active.to(tl.int32)) > 0) & (tl.load(stalled) == 0):
            in_shape = _cells(row, count, 0, 1, HARMONICS, is_active)
            shape, camera = unstacked(tl.load(table + in_shape[1], in_shape[2], 0.0), HARMONICS), load_pose(pose)
            visit, reaches = tl.load(visits + row, is_active, 0.0) + 1, tl.load(reach + row, is_active, 0.0)
            is_tethered = is_active & (tl.load(dense + row, is_active, 0) + penalties.anchors_all > 0)
            held = load_row(anchor + row, count, is_tethered, 3)
            of_srgb = _of_srgb(footprints, row, g, is_drawn, linear)
            pull_x, pull_y = _pull(footprints, row, g, is_drawn)
            is_free = provided(learns != 0, is_active) & (tl.load(frozen + row, is_active, 0) == 0)
            # No load can pass a store, so those that need not wait come first.
            in_channels = [_cells(row, count, HARMONICS + channel, 3, columns, is_drawn) for channel in (0, 1, 2)]
            coefficients = [tl.load(table + each[1], each[2], 0.0) for each in in_channels]

            is_counted, pull_x, pull_y = provided(learns != 0, is_drawn), lens.width * pull_x, lens.height * pull_y
            tl.atomic_add(pull + row, tl.sqrt(pull_x * pull_x + pull_y * pull_y) / 2, is_counted, sem="relaxed")
            tl.atomic_add(views + row, 1.0, is_counted, sem="relaxed")

            state = table, momentum, variance, rates, betas, unbiasing(visit[None], betas), is_free
            ray = ray_to(shape, camera)
            in_base = _cells(row, count, HARMONICS, 1, VIEW_DEPENDENT, is_active)
            normalisers = unstacked(_descend(state, in_base, CONSTANT_HARMONIC * stacked(of_srgb), 1.0), 3)
            harmonics, of_harmonics = stacked(harmonics_along(ray)), tl.zeros([STACK, WARP], tl.float32)
            for channel in tl.static_range(3):
                higher, cells, exists = in_channels[channel]
                step = tl.load(rates + higher) * harmonics * (of_srgb[channel] * normalisers[channel])[None]
                is_written = exists & (higher >= VIEW_DEPENDENT) & is_free[None]
                tl.store(table + cells, coefficients[channel] - step, is_written)
                of_harmonics += coefficients[channel] * of_srgb[channel][None]

            of_shape, of_camera = _of_shape(shape, camera, lens, g, of_harmonics, is_drawn)
            tether = tl.where(is_tethered, penalties.anchor_scale, 0.0)
            of_penalties, anchor_term = _penalties(shape, ray, held, tether, lens, penalties)
            pace = tl.where(in_shape[0] < LOG_SCALE, reaches[None], 1.0)
            _descend(state, in_shape, of_shape + of_penalties, pace)
            add_sums(sums, (anchor_term,) + of_camera)
            tl.store(visits + row, visit, is_free)


def differentiate(table: Tensor, pose: Tensor, lens: Lens, linear: bool, *footprints: Tensor) -> tuple[Tensor, ...]:
    """Given the footprints and their gradients, those of the table and the pose; and the pulls."""
    gradients = torch.zeros_like(table), torch.zeros_like(pose), table.new_empty(len(table), 2)
    scene = table, *table.shape, pose, lens, int(linear)
    _differentiate[(triton.cdiv(len(table), WARP),)](*scene, *footprints, *gradients, num_warps=1)
    return gradients


def learn(
    p: Population,
    view: tuple[int, Tensor, Lens, bool],
    footprints: tuple[Tensor, Tensor],
    clusters: Clusters,
    descent: tuple[Tensor, tuple[float, float], Penalties],
    stalled: Tensor,
    learns: bool,
    sums: Tensor,
) -> None:
    """Add the anchor term and the pose's gradient to [13] `sums` and, if it `learns`, step the drawn Gaussians.

    `view` is the columns in use, the pose, the lens and whether blending is linear; `descent` is the rates by column,
    Adam's betas and the penalties. Nothing happens if [1] `stalled` is set.
    """
    memories = p.anchor, p.dense, p.reach, p.frozen, p.momentum, p.variance, p.visits, p.pull, p.views
    scene = p.table, len(p), *view[:3], int(view[3])
    _learn[clusters.programs(_TURNS)](
        *scene, *footprints, clusters.seen, *descent, *memories, stalled, int(learns), sums, num_warps=1
    )
