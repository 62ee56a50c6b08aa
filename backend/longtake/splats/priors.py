"""The two losses that keep the geometric prior active. Lengths are measured in `unit`, the scene's depth."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import Pinhole
from longtake.geometry.result import Depth
from longtake.splats.raster.interface import Render

FAINTEST_ALPHA = 1e-3
_CONFIDENT = 0.3  # depth samples below this are masked out


@dataclass(frozen=True)
class DepthTarget:
    """One frame's confident depth samples. Their places are shares of the picture, so they suit any size."""

    samples: Tensor  # [S, 3] x and y from 0 to 1, and depth

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def places(self) -> Tensor:
        return self.samples[:, :2]

    @property
    def depths(self) -> Tensor:
        return self.samples[:, 2]

    @classmethod
    def of(cls, depth: Depth, frame: int, source: Pinhole, device: torch.device) -> "DepthTarget":
        rows = depth.rows(frame)
        places, depths = depth.pixel[rows] / (source.width, source.height), depth.depth[rows]
        mask = (depth.confidence[rows] >= _CONFIDENT) & (depths > 0) & np.all((places >= 0) & (places < 1), axis=1)
        return cls(torch.tensor(np.column_stack([places, depths])[mask], dtype=torch.float32, device=device))

    def outside(self, mask: Tensor) -> "DepthTarget":
        """Without the samples under an [h, w] mask."""
        x, y = (self.places[:, 0] * mask.shape[1]).long(), (self.places[:, 1] * mask.shape[0]).long()
        is_kept = ~mask[y.clamp_max(mask.shape[0] - 1), x.clamp_max(mask.shape[1] - 1)]
        return DepthTarget(self.samples[is_kept])


def inverse_depth(depth: Tensor, alpha: Tensor, unit: float) -> Tensor:
    """`unit` over a render's expected depth, which tends to 1 where nothing is drawn."""
    return (alpha + FAINTEST_ALPHA) / (depth / unit + FAINTEST_ALPHA)


def depth_loss(render: Render, target: DepthTarget, unit: float) -> Tensor:
    """The mean L1 error of inverse depth; zero for a frame without samples."""
    height, width = render.depth.shape
    x, y = (target.places[:, 0] * width).long(), (target.places[:, 1] * height).long()
    pixels = y.clamp_max(height - 1) * width + x.clamp_max(width - 1)
    depth, alpha = (plane.flatten().index_select(0, pixels) for plane in (render.depth, render.alpha))
    return (inverse_depth(depth, alpha, unit) - unit / target.depths).abs().sum() / max(len(pixels), 1)


def anchor_loss(means: Tensor, anchors: Tensor, tethered: Tensor, population_size: int, unit: float) -> Tensor:
    """The squared drift of the `tethered` Gaussians, averaged over the whole population."""
    return (tethered.to(means) @ (means - anchors).square()).sum() / (population_size * unit**2)
