"""The photometric loss and its gradient. Each lane walks down a column, with the blur's state in registers."""

import triton
import triton.language as tl
from torch import Tensor, empty_like

from longtake.splats.kernels.gpu.compile import WARP, Pointer, kernel
from longtake.splats.kernels.gpu.warps import Row, add_sums, provided
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.ssim import similarity
from longtake.splats.photometric import DSSIM_WEIGHT, WINDOW

_WEIGHTS = tuple(WINDOW.tolist())
_TAPS, _RADIUS = len(WINDOW), len(WINDOW) // 2
_WARPS = 4000  # enough to fill a large GPU; longer strips waste less on their margins


def _strip(width: Real, height: Real, rows: Real) -> Row:
    """Its columns, its first row and the one after its last, and where its channel starts."""
    top = tl.program_id(1) * rows
    x = tl.program_id(0) * WARP + tl.arange(0, WARP)
    return x, top, tl.minimum(top + rows, height), tl.program_id(2) * width * height


def _neighbours(plane: Pointer, x: Real, y: Real, width: Real, height: Real) -> Row:
    """The pixels of row y within the window's reach, with zeros beyond the edges."""
    limit, first = tl.where((y >= 0) & (y < height), width, 0).to(tl.uint32), plane + y * width + x - _RADIUS
    row: Row = ()
    for tap in tl.static_range(_TAPS):
        row += (tl.load(first + tap, (x + (tap - _RADIUS)).to(tl.uint32) < limit, 0.0),)
    return row


def _zeros() -> Row:
    sums: Row = ()
    for _ in tl.static_range(_TAPS):
        sums += (tl.zeros([WARP], tl.float32),)
    return sums


def _across(row: Row) -> Real:
    total = _WEIGHTS[0] * row[0]
    for tap in tl.static_range(1, _TAPS):
        total += _WEIGHTS[tap] * row[tap]
    return total


def _down(pending: Row, value: Real) -> Row:
    """Add a row's value to the sums of the rows around it. The first of them is then finished."""
    sums: Row = ()
    for tap in tl.static_range(_TAPS - 1):
        sums += (pending[tap + 1] + _WEIGHTS[tap] * value,)
    return sums + (_WEIGHTS[_TAPS - 1] * value,)


@kernel
def _compare(
    picture: Pointer, photo: Pointer, width: Real, height: Real, rows: Real, slopes: Pointer, terms: Pointer
) -> None:
    x, top, bottom, channel = _strip(width, height, rows)
    l1, dssim, size = tl.zeros([WARP], tl.float32), tl.zeros([WARP], tl.float32), 3 * width * height
    mean_x = _zeros()
    mean_y, squares, products = mean_x, mean_x, mean_x
    for y in range(top - _RADIUS, bottom + _RADIUS):
        a, b = _neighbours(picture + channel, x, y, width, height), _neighbours(photo + channel, x, y, width, height)
        square, product = tl.zeros_like(l1), tl.zeros_like(l1)
        for tap in tl.static_range(_TAPS):
            square = square + _WEIGHTS[tap] * a[tap] * a[tap] + _WEIGHTS[tap] * b[tap] * b[tap]
            product += _WEIGHTS[tap] * a[tap] * b[tap]
        mean_x, mean_y = _down(mean_x, _across(a)), _down(mean_y, _across(b))
        squares, products = _down(squares, square), _down(products, product)
        l1 += tl.where((y >= top) & (y < bottom), tl.abs(a[_RADIUS] - b[_RADIUS]), 0.0)

        found = similarity(mean_x[0], mean_y[0], squares[0], products[0])
        is_finished, at = provided(y - _RADIUS >= top, x < width), channel + (y - _RADIUS) * width + x
        dssim += tl.where(is_finished, 1 - found[0], 0.0)
        for plane in tl.static_range(3):
            tl.store(slopes + plane * size + at, found[plane + 1], is_finished)
    add_sums(terms, (l1 / size, dssim / size))


@kernel
def _differentiate(
    picture: Pointer, photo: Pointer, width: Real, height: Real, rows: Real, slopes: Pointer, gradient: Pointer
) -> None:
    x, top, bottom, channel = _strip(width, height, rows)
    size = 3 * width * height
    of_mean = _zeros()
    of_squares, of_products = of_mean, of_mean
    for y in range(top - _RADIUS, bottom + _RADIUS):
        is_finished, at = provided(y - _RADIUS >= top, x < width), channel + (y - _RADIUS) * width + x
        a, b = tl.load(picture + at, is_finished), tl.load(photo + at, is_finished)
        of_mean = _down(of_mean, _across(_neighbours(slopes + channel, x, y, width, height)))
        of_squares = _down(of_squares, _across(_neighbours(slopes + size + channel, x, y, width, height)))
        of_products = _down(of_products, _across(_neighbours(slopes + 2 * size + channel, x, y, width, height)))
        of_ssim = of_mean[0] + 2 * a * of_squares[0] + b * of_products[0]
        of_l1 = (a > b).to(tl.float32) - (a < b).to(tl.float32)
        tl.store(gradient + at, ((1 - DSSIM_WEIGHT) * of_l1 - DSSIM_WEIGHT * of_ssim) / size, is_finished)


def loss_gradient(picture: Tensor, photo: Tensor, terms: Tensor) -> Tensor:
    """The loss's gradient [3, H, W] by the picture. Its L1 and D-SSIM terms are added to the first two of `terms`."""
    _, height, width = picture.shape
    across = triton.cdiv(width, WARP)
    rows = max(3 * across * height // _WARPS, 12)
    grid, gradient = (across, triton.cdiv(height, rows), 3), empty_like(picture)
    inputs = picture, photo, width, height, rows, picture.new_empty(3, *picture.shape)
    _compare[grid](*inputs, terms, num_warps=1)
    _differentiate[grid](*inputs, gradient, num_warps=1)
    return gradient
