"""The photometric loss and its gradient in one sweep, over strips narrow enough to stay in the cache."""

import numpy as np
from numba import prange

from longtake.splats.kernels.cpu.compile import threaded
from longtake.splats.kernels.cpu.lanes import WIDTH, Lanes, absolute, full, if_above, load, store, total
from longtake.splats.kernels.ssim import similarity
from longtake.splats.photometric import DSSIM_WEIGHT, WINDOW

_TAPS = len(WINDOW)
_RADIUS = _TAPS // 2
_MARGIN = 2 * _RADIUS  # the gradient at a pixel reads SSIM a radius away, which reads pixels a radius further
_STRIP = 92  # rows

# The planes of a strip's scratch array.
_X, _Y, _SQUARES, _PRODUCTS, _INSIDE, _OF_MEAN, _OF_SQUARES, _OF_PRODUCTS, _HALF_BLURRED, _PLANES = range(10)


def _blurred(planes: np.ndarray, at: int, step: int) -> Lanes:
    result = full(0)
    for tap in range(_TAPS):
        result += load(planes, at + (tap - _RADIUS) * step) * WINDOW[tap]
    return result


def _blur(planes: np.ndarray, plane: int, target: int, start: int, end: int) -> None:
    """Rows are laid end to end with margins between them, so each pass is one loop from `start` to `end`."""
    _, rows, row = planes.shape
    size = rows * row
    for at in range(start - WIDTH, end + WIDTH, WIDTH):
        store(planes, _HALF_BLURRED * size + at, _blurred(planes, plane * size + at, row))
    for at in range(start, end, WIDTH):
        store(planes, target * size + at, _blurred(planes, _HALF_BLURRED * size + at, 1))


def _strip(x: np.ndarray, y: np.ndarray, top: int, scale: float, gradient: np.ndarray) -> tuple[float, float]:
    height, width = x.shape
    rows, row = min(_STRIP, height - top), (width + _RADIUS + WIDTH - 1) // WIDTH * WIDTH
    first = _MARGIN + 1  # the scratch row of the strip's first
    planes = np.zeros((_PLANES, rows + 2 * first, row), np.float32)
    size = planes.shape[1] * row
    for j in range(max(top - _MARGIN, 0), min(top + rows + _MARGIN, height)):
        for i in range(width):
            planes[_X, j - top + first, i] = x[j, i]
        for i in range(width):
            planes[_Y, j - top + first, i] = y[j, i]
        for i in range(width):
            planes[_INSIDE, j - top + first, i] = 1
    for at in range(0, size, WIDTH):
        a, b = load(planes, _X * size + at), load(planes, _Y * size + at)
        store(planes, _SQUARES * size + at, a * a + b * b)
        store(planes, _PRODUCTS * size + at, a * b)

    start, end = first * row, (first + rows) * row
    wide_start, wide_end = start - _RADIUS * row, end + _RADIUS * row
    for plane, target in ((_X, _OF_MEAN), (_Y, _OF_SQUARES), (_SQUARES, _SQUARES), (_PRODUCTS, _PRODUCTS)):
        _blur(planes, plane, target, wide_start, wide_end)
    dssim = full(0)
    for at in range(wide_start, wide_end, WIDTH):
        mean_x, mean_y = load(planes, _OF_MEAN * size + at), load(planes, _OF_SQUARES * size + at)
        inside = load(planes, _INSIDE * size + at)
        found = similarity(mean_x, mean_y, load(planes, _SQUARES * size + at), load(planes, _PRODUCTS * size + at))
        if start <= at < end:
            dssim += inside * (1 - found[0])
        store(planes, _OF_MEAN * size + at, inside * found[1])
        store(planes, _OF_SQUARES * size + at, inside * found[2])
        store(planes, _OF_PRODUCTS * size + at, inside * found[3])

    for plane in (_OF_MEAN, _OF_SQUARES, _OF_PRODUCTS):
        _blur(planes, plane, plane, start, end)
    l1 = full(0)
    for at in range(start, end, WIDTH):
        a, b = load(planes, _X * size + at), load(planes, _Y * size + at)
        of_ssim = load(planes, _OF_MEAN * size + at) + 2 * a * load(planes, _OF_SQUARES * size + at)
        of_ssim += b * load(planes, _OF_PRODUCTS * size + at)
        of_l1 = if_above(a, b, 1) - if_above(b, a, 1)
        l1 += absolute(a - b)
        store(planes, _X * size + at, ((1 - DSSIM_WEIGHT) * of_l1 - DSSIM_WEIGHT * of_ssim) * scale)
    for j in range(rows):
        for i in range(width):
            gradient[top + j, i] = planes[_X, first + j, i]
    return total(l1), total(dssim)


@threaded
def loss_and_gradient(picture: np.ndarray, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each strip's sums [strips, 2] of L1 and D-SSIM, and the loss's gradient [3, H, W] by the picture."""
    channels, height, _ = picture.shape
    strips = channels * ((height + _STRIP - 1) // _STRIP)
    sums, gradient = np.empty((strips, 2)), np.empty_like(picture)
    for strip in prange(strips):
        band, channel = divmod(np.int64(strip), channels)
        sums[strip, 0], sums[strip, 1] = _strip(
            picture[channel], photo[channel], band * _STRIP, 1 / picture.size, gradient[channel]
        )
    return sums, gradient
