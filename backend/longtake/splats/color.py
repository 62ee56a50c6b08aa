"""The sRGB curve, continued beyond 1 as Blender continues it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

KNEE, SLOPE, OFFSET, GAMMA = 0.04045, 12.92, 0.055, 2.4


def linear_from_srgb(srgb: Tensor) -> Tensor:
    curve = ((srgb.clamp_min(KNEE) + OFFSET) / (1 + OFFSET)) ** GAMMA
    return torch.where(srgb > KNEE, curve, srgb / SLOPE)


def gain_in_blend_space(gain: np.ndarray, linear: bool) -> np.ndarray:
    """What a gain in linear light multiplies blended values by; for sRGB ones, nearly."""
    return gain if linear else gain ** (1 / 2.2)


def srgb_from_linear(linear: Tensor) -> Tensor:
    return _Encode.apply(linear)


class _Encode(torch.autograd.Function):
    """Runs on every pixel of every step, so its slope reuses the one power that it takes."""

    @staticmethod
    def forward(context: Any, linear: Tensor) -> Tensor:
        bright = linear.clamp_min(KNEE / SLOPE)
        curve = bright.log().div_(GAMMA).exp_().mul_(1 + OFFSET)
        is_dark = linear < bright
        context.save_for_backward(curve.div(bright).div_(GAMMA).masked_fill_(is_dark, SLOPE))
        return torch.where(is_dark, linear * SLOPE, curve.sub_(OFFSET))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0]
