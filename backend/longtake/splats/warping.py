"""Carrying pixels between views, and comparing them there."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from longtake.formats.cameras import Pinhole


def slopes_of(pinhole: Pinhole, like: Tensor) -> Tensor:
    """[H, W, 3] each pixel's point at a depth of 1."""
    p = pinhole
    y, x = torch.meshgrid(
        *(torch.arange(side, device=like.device) + 0.5 for side in (p.height, p.width)), indexing="ij"
    )
    return torch.stack([(x - p.cx) / p.fx, (y - p.cy) / p.fy, torch.ones_like(x)], 2)


def places_in(pinhole: Pinhole, seen: Tensor) -> tuple[Tensor, Tensor]:
    """[..., 2] from -1 to 1 across the picture, and [...] whether points in a camera's frame are in it."""
    p, depths = pinhole, seen[..., 2]
    x = (seen[..., 0] / depths * (2 * p.fx / p.width) + (2 * p.cx / p.width - 1)).nan_to_num(2, 2, 2)
    y = (seen[..., 1] / depths * (2 * p.fy / p.height) + (2 * p.cy / p.height - 1)).nan_to_num(2, 2, 2)
    return torch.stack([x, y], -1), (x.abs() < 1) & (y.abs() < 1) & (depths > 0)


def box_mean(images: Tensor, side: int) -> Tensor:
    """Over squares of an odd `side`, with zeros beyond the edges. Pooling takes a CPU several times as long."""
    images = pad(images, (side // 2,) * 4)
    for axis in (-2, -1):
        first, second, *others = (images.narrow(axis, start, images.shape[axis] - side + 1) for start in range(side))
        images = first + second
        for each in others:
            images += each
    return images.div_(side**2)


def batch_size(points: int, device: torch.device) -> int:
    """How many items of so many `points` each to work on at once: enough to fill a GPU, or few for a CPU's cache."""
    return max((4_000_000 if device.type == "cuda" else 500_000) // points, 1)
