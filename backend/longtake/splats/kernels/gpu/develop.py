"""Between the blended channels and the losses: the picture, its target, and the gradients back."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from longtake.splats.kernels.gpu.compile import WARP, Pointer, kernel
from longtake.splats.kernels.gpu.warps import Row, add_sums, load_row, provided
from longtake.splats.kernels.numbers import Real
from longtake.splats.kernels.shading import encoded
from longtake.splats.priors import FAINTEST_ALPHA

# A step's numbers: two colours in the blend space, the photo's white, whether there is a mask, and the depth loss's
# weight and count of samples.
BACKGROUND, GAIN, WHITE, IS_MASKED, DEPTH_WEIGHT, SAMPLES, NUMBERS = 0, 3, 6, 7, 8, 9, 10
_BLOCK = 512


def _developed(channels: Pointer, pixel: Real, area: Real, numbers: Pointer, linear: Real) -> Row:
    """For each of red, green and blue: the sRGB value and its derivative by the blended one."""
    blended = load_row(channels + pixel, area, pixel < area, 3)
    colors: Row = ()
    clear = 1 - tl.load(channels + 4 * area + pixel, pixel < area)
    for channel in tl.static_range(3):
        gain = tl.load(numbers + GAIN + channel)
        srgb, slope = encoded(gain * (blended[channel] + clear * tl.load(numbers + BACKGROUND + channel)), linear != 0)
        colors += ((srgb, gain * slope),)
    return colors


@kernel
def _develop(
    channels: Pointer, area: Real, numbers: Pointer, linear: Real,
    photo: Pointer, mask: Pointer, picture: Pointer, target: Pointer,
) -> None:  # fmt: skip
    pixel = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    is_masked = tl.load(mask + pixel, provided(tl.load(numbers + IS_MASKED) > 0, pixel < area), 0) != 0
    taken, white = load_row(photo + pixel, area, pixel < area, 3), tl.load(numbers + WHITE)
    colors = _developed(channels, pixel, area, numbers, linear)
    for channel in tl.static_range(3):
        srgb, wanted = colors[channel][0], taken[channel].to(tl.float32) * (1 / 255)
        tl.store(picture + channel * area + pixel, srgb, pixel < area)
        wanted = tl.where(is_masked | ((wanted > white) & (srgb > wanted)), srgb, wanted)
        tl.store(target + channel * area + pixel, wanted, pixel < area)


@kernel
def _undevelop(
    channels: Pointer, area: Real, numbers: Pointer, linear: Real, of_picture: Pointer, of_channels: Pointer
) -> None:
    pixel = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    g, of_alpha = load_row(of_picture + pixel, area, pixel < area, 3), tl.zeros([_BLOCK], tl.float32)
    colors = _developed(channels, pixel, area, numbers, linear)
    for channel in tl.static_range(3):
        tl.store(of_channels + channel * area + pixel, g[channel] * colors[channel][1], pixel < area)
        of_alpha -= g[channel] * colors[channel][1] * tl.load(numbers + BACKGROUND + channel)
    tl.store(of_channels + 3 * area + pixel, 0.0, pixel < area)
    tl.store(of_channels + 4 * area + pixel, of_alpha, pixel < area)


@kernel
def _compare_depth(
    channels: Pointer, width: Real, height: Real, numbers: Pointer, samples: Pointer, unit: Real,
    of_channels: Pointer, term: Pointer,
) -> None:  # fmt: skip
    sample, count = tl.program_id(0) * WARP + tl.arange(0, WARP), tl.load(numbers + SAMPLES)
    is_real, area = sample < count, width * height
    x, y, wanted = load_row(samples + 3 * sample, 1, is_real, 3)
    pixel = tl.minimum((y * height).to(tl.int32), height - 1) * width + tl.minimum((x * width).to(tl.int32), width - 1)
    depth, alpha = load_row(channels + 3 * area + pixel, area, is_real, 2)
    over_depth = 1 / (depth / unit + FAINTEST_ALPHA)
    nearness = (alpha + FAINTEST_ALPHA) * over_depth
    error = tl.where(is_real, (nearness - unit / wanted) / count, 0.0)
    of_alpha = tl.where(error > 0, over_depth, -over_depth) * tl.load(numbers + DEPTH_WEIGHT) / count
    tl.atomic_add(of_channels + 3 * area + pixel, -of_alpha * nearness / unit, is_real, sem="relaxed")
    tl.atomic_add(of_channels + 4 * area + pixel, of_alpha, is_real, sem="relaxed")
    add_sums(term, (tl.abs(error),))


def develop(channels: Tensor, numbers: Tensor, linear: bool, photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The picture and its target, [3, H, W] each, from a uint8 `photo`."""
    area, images = mask.numel(), (channels.new_empty(photo.shape), channels.new_empty(photo.shape))
    _develop[(triton.cdiv(area, _BLOCK),)](channels, area, numbers, int(linear), photo, mask, *images)
    return images


def undevelop(channels: Tensor, numbers: Tensor, linear: bool, of_picture: Tensor) -> Tensor:
    area, of_channels = channels[0].numel(), torch.empty_like(channels)
    _undevelop[(triton.cdiv(area, _BLOCK),)](channels, area, numbers, int(linear), of_picture, of_channels)
    return of_channels


def add_depth_loss(
    channels: Tensor, numbers: Tensor, samples: Tensor, unit: float, of_channels: Tensor, term: Tensor
) -> None:
    """Add its gradient to `of_channels`, and its unweighted value to [1] `term`."""
    _, height, width = channels.shape
    grid = (triton.cdiv(len(samples), WARP),)
    _compare_depth[grid](channels, width, height, numbers, samples, float(unit), of_channels, term, num_warps=1)
