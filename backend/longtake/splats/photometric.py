"""How far a picture is from a photo: 0.8 L1 + 0.2 D-SSIM."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

DSSIM_WEIGHT = 0.2
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2
WINDOW = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2)).astype(np.float32)
WINDOW /= WINDOW.sum()


def photometric_loss(picture: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
    """The loss between two [3, H, W] sRGB images, and [2] its L1 and D-SSIM terms without a gradient."""
    return _Fused.apply(picture, photo)


def reference_loss(picture: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
    l1, dssim = (picture - photo).abs().mean(), 1 - ssim(picture, photo)
    return l1.lerp(dssim, DSSIM_WEIGHT), torch.stack([l1, dssim]).detach()


def ssim(x: Tensor, y: Tensor) -> Tensor:
    """The mean structural similarity, with an 11-pixel Gaussian window and zeros beyond the edges."""
    mean_y = _blur(y)
    mean_x, squares, products = _blur(torch.cat([x, x * x + y * y, x * y])).split(len(x))
    mean_product, mean_squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    luminance = (2 * mean_product + SSIM_C1) / (mean_squares + SSIM_C1)
    structure = (2 * (products - mean_product) + SSIM_C2) / (squares - mean_squares + SSIM_C2)
    return (luminance * structure).mean()


def _blur(planes: Tensor) -> Tensor:
    across = _taps(len(planes), planes.device, planes.dtype)
    blurred = conv2d(planes, across, padding="same", groups=len(planes))
    return conv2d(blurred, across.mT, padding="same", groups=len(planes))


@lru_cache
def _taps(planes: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(WINDOW, device=device, dtype=dtype).repeat(planes, 1, 1, 1)  # [planes, 1, 1, 11]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, picture: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
        picture, photo = picture.detach().contiguous(), photo.contiguous()
        if picture.is_cuda:
            from longtake.splats.kernels.gpu.photometric import loss_gradient

            terms = picture.new_zeros(2)
            context.gradient = loss_gradient(picture, photo, terms)
        else:
            from longtake.splats.kernels.cpu.photometric import loss_and_gradient

            sums, gradient = loss_and_gradient(picture.numpy(), photo.numpy())
            terms, context.gradient = (
                torch.from_numpy(sums.sum(0) / picture.numel()).float(),
                torch.from_numpy(gradient),
            )
        context.mark_non_differentiable(terms)
        return terms[0].lerp(terms[1], DSSIM_WEIGHT), terms

    @staticmethod
    def backward(context: Any, of_loss: Tensor, _: Tensor) -> tuple[Tensor, None]:
        return context.gradient * of_loss, None
