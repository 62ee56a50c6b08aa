"""Finding what only passes through a frame, such as people and cars, so that training can ignore it.

The splats alone cannot tell: they also miss whatever they have not learnt yet. So a patch must differ both from
them and from the other keyframes' photos, brought over by the splats' depth.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from longtake.formats.cameras import Pinhole
from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.splats.gaussians import Gaussians
from longtake.splats.priors import inverse_depth
from longtake.splats.studio import Studio
from longtake.splats.views import View

_SIDE = 128  # pixels on the long side
_WITNESSES = (-9, -6, -4, -2, 2, 4, 6, 9)  # keyframes away
_MAJORITY = 0.55  # of the witnesses that see a spot
_OFF, _OFF_SHARE = 0.04, 0.12  # in sRGB values, and of the brighter one
_SAME = 0.2  # between a Gaussian's colour and a photo's
_HIDDEN = 0.75  # of the views that face a ghost, at least, mask it


class Search:
    """Small copies of the views as they stand, at one exposure."""

    @torch.no_grad()
    def __init__(self, views: Sequence[View], pinhole: Pinhole, studio: Studio) -> None:
        self.pinhole, self.studio = pinhole.scaled(_SIDE / max(pinhole.width, pinhole.height)), studio
        photos = torch.stack([view.photo(self.pinhole) for view in views])
        gains = torch.stack([photos.new_ones(3) if view.gain is None else view.gain for view in views])
        self.whites = gains[..., None, None] ** (-1 / 2.2)  # [V, 3, 1, 1] the level at which each is clipped
        self.photos = photos * self.whites
        self.poses = torch.stack([view.pose.camera_from_world() for view in views]).to(self.photos)

    @torch.no_grad()
    def passing(self, gaussians: Gaussians, view: int) -> Tensor:
        """[h, w] bool."""
        small, photo, unit = self.pinhole, self.photos[view], self.studio.unit
        render = self.studio.draw(gaussians, small, self.poses[view])
        y, x = torch.meshgrid(*(torch.arange(side).to(photo) + 0.5 for side in photo.shape[1:]), indexing="ij")
        nearness = inverse_depth(render.depth, render.alpha, unit) / unit
        points = torch.stack([(x - small.cx) / small.fx, (y - small.cy) / small.fy, torch.ones_like(x), nearness], 2)
        others = [view + step for step in _WITNESSES if 0 <= view + step < len(self.poses)]
        places, is_seen = self._places(points @ (self.poses[others] @ self.poses[view].inverse()).mT[:, None])
        carried, white = grid_sample(self.photos[others], places, "bilinear", "border", False), self.whites[view]
        objections = is_seen & _differ(carried, photo, torch.minimum(self.whites[others], white))
        is_odd = (objections.sum(0) > _MAJORITY * is_seen.sum(0)) & (objections.sum(0) > 2)
        learnt = render.srgb() / render.alpha.clamp_min(0.1) ** (1 / 2.2 if render.linear else 1)
        return torch.from_numpy(_solid((is_odd & _differ(learnt[None], photo, white)[0]).cpu().numpy())).to(
            photo.device
        )

    @torch.no_grad()
    def ghosts(self, gaussians: Gaussians, masks: Sequence[Tensor]) -> Tensor:
        """[N] which Gaussians mostly depict what the masks cover. Under them, nothing would ever correct those."""
        colors = 0.5 + CONSTANT_HARMONIC * gaussians.harmonics[:, 0].T
        faced, covered, votes = colors.new_zeros(3, len(gaussians))
        for photo, pose, mask in zip(self.photos, self.poses, masks, strict=True):
            places, is_seen = self._places(gaussians.means @ pose[:3, :3].T + pose[:3, 3])
            found = grid_sample(torch.cat([photo, mask[None]])[None], places[None, None], "nearest", "zeros", False)[
                0, :, 0
            ]
            faced, covered = faced + is_seen, covered + is_seen * found[3]
            votes += is_seen * ((found[:3] - colors).abs().amax(0) < _SAME) * (2 * found[3] - 1)
        return (votes > 0) & (covered > _HIDDEN * faced)

    def _places(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """[..., 2] from -1 to 1 across the picture, and [...] whether points in a camera's frame are in it."""
        p = self.pinhole
        focal, centre, size = seen.new_tensor([[p.fx, p.fy], [p.cx, p.cy], [p.width, p.height]])
        places = (2 * (seen[..., :2] / seen[..., 2:3] * focal + centre) / size - 1).nan_to_num(2, 2, 2)
        return places, (places.abs() < 1).all(-1) & (seen[..., 2] > 0)


def _differ(pictures: Tensor, photo: Tensor, white: Tensor) -> Tensor:
    """[N, h, w] bool, as far as can be seen below `white`. Blurring first cancels a slight misalignment."""
    first, second = (avg_pool2d(torch.minimum(each, white), 3, 1, 1) for each in (pictures, photo))
    return ((first - second).abs() > _OFF + _OFF_SHARE * torch.maximum(first, second)).any(1)


def _solid(is_marked: np.ndarray) -> np.ndarray:
    """Without the slivers that edges leave, with holes filled, and with a margin."""
    cores = ndimage.uniform_filter(is_marked.astype(np.float32), 5) > 0.85
    return ndimage.minimum_filter(ndimage.binary_fill_holes(ndimage.maximum_filter(cores, 15)), 7)
