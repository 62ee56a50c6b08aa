"""Truncated signed distances, averaged over the depth maps, a few bricks at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import grid_sample

from longtake.exports.proxy.depth import DepthMap
from longtake.exports.proxy.shells import BRICK, Shell
from longtake.splats.warping import places_in

_BAND = 4.0  # cells on either side of a surface
_FADING = 0.8  # the deepest share of the band, where a solid is a guess that yields to what other views see
_SIGHT = 3.0  # a view counts up to this many times the shell's radius away
_CORNERS = np.indices((BRICK + 1,) * 3).reshape(3, -1).T


def signed_distances(shell: Shell, bricks: np.ndarray, maps: Sequence[DepthMap]) -> np.ndarray:
    """[B, 9, 9, 9] at the cells' corners: from -1 inside to 1 outside, and NaN where no view tells."""
    corners = torch.from_numpy(bricks[:, None] + _CORNERS).float()  # [B, C, 3] in cells, as is all that follows
    sums = torch.zeros(2, *corners.shape[:2])
    sight = _SIGHT * shell.outer / shell.cell
    for each in maps:
        rotation, position = each.world_from_camera[:3, :3], (each.world_from_camera[:3, 3] - shell.origin) / shell.cell
        if not len(rows := _in_view((bricks + BRICK / 2 - position) @ rotation, each, sight)):
            continue
        seen = (corners[rows] - corners.new_tensor(position)) @ corners.new_tensor(rotation)
        (places, is_seen), depths = places_in(each.pinhole, seen), seen[..., 2]
        surface, facing, trust = grid_sample(each.planes[None], places[None], "nearest", align_corners=False)[0]
        distances = (surface / shell.cell - depths) * facing / _BAND
        fading = ((1 + distances) / _FADING).clamp(0, 1).square()
        weights = trust * fading * (is_seen & (depths < sight)) / (depths.square() + 1)
        sums.index_add_(1, rows, torch.stack([weights * distances.clamp_max(1), weights]))
    return (sums[0] / sums[1]).view(-1, *(BRICK + 1,) * 3).numpy()


def _in_view(centres: np.ndarray, view: DepthMap, sight: float) -> torch.Tensor:
    """The rows of the bricks, at [B, 3] places in the camera's frame, that may reach into its picture."""
    p, radius, depths = view.pinhole, BRICK * 3**0.5 / 2, centres[:, 2:]
    slopes = np.array([max(p.cx, p.width - p.cx) / p.fx, max(p.cy, p.height - p.cy) / p.fy])
    is_inside = (np.abs(centres[:, :2]) < slopes * depths + radius * np.hypot(1, slopes)) & (depths < sight + radius)
    return torch.from_numpy(np.flatnonzero(is_inside.all(1)))
