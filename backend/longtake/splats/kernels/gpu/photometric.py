"""The photometric loss and its gradient, in one pass.

A warp walks down a strip, two columns to a lane. It blurs along rows by trading values between lanes, and down columns
with sums that stay in registers. The gradient is a second blur, so a strip reads two radii beyond what it writes.
"""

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
_WRITTEN = 2 * WARP - 4 * _RADIUS  # columns of a strip
_WARPS = 1000  # enough to fill a large GPU; longer strips waste less on their margins


def _zeros() -> Row:
    sums: Row = ()
    for _ in tl.static_range(2 * _TAPS):
        sums += (tl.zeros([WARP], tl.float32),)
    return sums


def _is_inside(x: Real, y: Real, width: Real, height: Real) -> Real:
    return x.to(tl.uint32) < tl.where((y >= 0) & (y < height), width, 0).to(tl.uint32)


def _two(plane: Pointer, x: Real, y: Real, width: Real, height: Real) -> Row:
    """A lane's pixels in row y, with zeros beyond the edges."""
    return [tl.load(plane + y * width + x + side, _is_inside(x + side, y, width, height), 0.0) for side in (0, 1)]


def _neighbours(two: Row) -> Row:
    """The 12 values within the window's reach of a lane's two. Those beyond the strip are wrong."""
    row: Row = ()
    for offset in tl.static_range(-_RADIUS, _RADIUS + 2):
        value, holder = two[offset & 1], (tl.arange(0, WARP) + (offset >> 1)) & (WARP - 1)
        row += (tl.gather(value, holder, 0) if offset >> 1 else value,)
    return row


def _blur(pending: Row, row: Row) -> Row:
    """Add a row's neighbours to the sums, two for each, of the rows around it. The first two are then finished."""
    even, odd = _WEIGHTS[0] * row[0], _WEIGHTS[0] * row[1]
    for tap in tl.static_range(1, _TAPS):
        even, odd = even + _WEIGHTS[tap] * row[tap], odd + _WEIGHTS[tap] * row[tap + 1]
    sums: Row = ()
    for tap in tl.static_range(_TAPS - 1):
        sums += (pending[2 * tap + 2] + _WEIGHTS[tap] * even, pending[2 * tap + 3] + _WEIGHTS[tap] * odd)
    return sums + (_WEIGHTS[_TAPS - 1] * even, _WEIGHTS[_TAPS - 1] * odd)


@kernel
def _compare(
    picture: Pointer, photo: Pointer, width: Real, height: Real, rows: Real, gradient: Pointer, terms: Pointer
) -> None:
    column, top, size = 2 * (tl.arange(0, WARP) - _RADIUS), tl.program_id(1) * rows, 3 * width * height
    x, bottom = tl.program_id(0) * _WRITTEN + column, tl.minimum(top + rows, height)
    is_own, channel = (column >= 0) & (column < _WRITTEN), tl.program_id(2) * width * height
    picture, photo, gradient = picture + channel, photo + channel, gradient + channel
    mean_x = _zeros()
    mean_y, squares, products, of_mean, of_squares, of_products = mean_x, mean_x, mean_x, mean_x, mean_x, mean_x
    l1, dssim, first = mean_x[0], mean_x[0], top - 2 * _RADIUS
    next_a, next_b = _two(picture, x, first, width, height), _two(photo, x, first, width, height)
    for y in range(first, bottom + 2 * _RADIUS):
        a, b, middle, last = _neighbours(next_a), _neighbours(next_b), y - _RADIUS, y - 2 * _RADIUS
        next_a, next_b = _two(picture, x, y + 1, width, height), _two(photo, x, y + 1, width, height)
        last_a, last_b = _two(picture, x, last, width, height), _two(photo, x, last, width, height)
        square: Row = ()
        product: Row = ()
        for tap in tl.static_range(_TAPS + 1):
            square, product = square + (a[tap] * a[tap] + b[tap] * b[tap],), product + (a[tap] * b[tap],)
        mean_x, mean_y = _blur(mean_x, a), _blur(mean_y, b)
        squares, products = _blur(squares, square), _blur(products, product)

        slopes: Row = ()
        for side in tl.static_range(2):
            found = similarity(mean_x[side], mean_y[side], squares[side], products[side])
            exists = _is_inside(x + side, middle, width, height)
            dssim += tl.where(provided((middle >= top) & (middle < bottom), exists), 1 - found[0], 0.0)
            slopes += ([tl.where(exists, each, 0.0) for each in found[1:]],)
        of_mean = _blur(of_mean, _neighbours((slopes[0][0], slopes[1][0])))
        of_squares = _blur(of_squares, _neighbours((slopes[0][1], slopes[1][1])))
        of_products = _blur(of_products, _neighbours((slopes[0][2], slopes[1][2])))

        for side in tl.static_range(2):
            error, is_written = last_a[side] - last_b[side], provided(last >= top, is_own & (x + side < width))
            of_ssim = of_mean[side] + 2 * last_a[side] * of_squares[side] + last_b[side] * of_products[side]
            of_l1 = (error > 0).to(tl.float32) - (error < 0).to(tl.float32)
            slope = ((1 - DSSIM_WEIGHT) * of_l1 - DSSIM_WEIGHT * of_ssim) * (1 / size)
            tl.store(gradient + last * width + x + side, slope, is_written)
            l1 += tl.where(is_written, tl.abs(error), 0.0)
    add_sums(terms, (l1 / size, tl.where(is_own, dssim / size, 0.0)))


def loss_gradient(picture: Tensor, photo: Tensor, terms: Tensor) -> Tensor:
    """The loss's gradient [3, H, W] by the picture. Its L1 and D-SSIM terms are added to the first two of `terms`."""
    _, height, width = picture.shape
    across, gradient = triton.cdiv(width, _WRITTEN), empty_like(picture)
    rows = max(triton.cdiv(height, max(_WARPS // (3 * across), 1)), 8)
    _compare[across, triton.cdiv(height, rows), 3](picture, photo, width, height, rows, gradient, terms, num_warps=1)
    return gradient
