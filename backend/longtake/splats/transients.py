"""Finding what only passes through a frame, such as people and cars, so that training can ignore it.

The splats alone cannot tell: they also miss whatever they have not learnt yet. So a patch must differ both from
them and from the other keyframes' photos, brought over by the splats' depth. And some of those must agree with the
splats, or else the depth is wrong.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from longtake.formats.cameras import Pinhole
from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.splats.color import gain_in_blend_space, srgb_from_linear
from longtake.splats.gaussians import Gaussians
from longtake.splats.priors import inverse_depth
from longtake.splats.studio import Studio
from longtake.splats.views import View, stacked_pixels
from longtake.splats.warping import batch_size, box_mean, places_in, slopes_of

_SIDE = 128  # pixels on the long side
_WITNESSES = (-9, -6, -4, -2, 2, 4, 6, 9)  # keyframes away
_MAJORITY = 0.55  # of the witnesses that see a spot
_CONFIRMATIONS = 2  # witnesses that show what the splats do
_OFF, _OFF_SHARE = 0.04, 0.12  # in sRGB values, and of the brighter one
_SAME = 0.2  # between a Gaussian's colour and a photo's
_HIDDEN = 0.75  # of the views that face a ghost, at least, mask it


def search_size(pinhole: Pinhole) -> Pinhole:
    return pinhole.scaled(_SIDE / max(pinhole.width, pinhole.height))


class Search:
    """Small copies of the views as they stand, at one exposure."""

    def __init__(self, views: Sequence[View], camera_from_world: np.ndarray, pinhole: Pinhole, studio: Studio) -> None:
        self.pinhole, self.studio = search_size(pinhole), studio
        photos = stacked_pixels(views, self.pinhole) / 255
        whites = 1 / gain_in_blend_space(np.array([view.gain for view in views]), linear=False)
        self.whites = photos.new_tensor(whites)[..., None, None]  # [V, 3, 1, 1] the level at which each is clipped
        self.photos, self.poses = photos * self.whites, photos.new_tensor(camera_from_world)

    def passing(self, renders: Tensor) -> dict[int, np.ndarray]:
        """[h, w] bool for each view that has any, from the [V, 5, h, w] channels of all."""
        views_at_once = batch_size(len(_WITNESSES) * _SIDE**2, renders.device)
        batches = torch.arange(len(renders), device=renders.device).split(views_at_once)
        is_marked = torch.cat([self._marked(views, renders[views]) for views in batches])
        cores = avg_pool2d(is_marked[:, None].float(), 5, 1, 2, count_include_pad=False)[:, 0] > 0.85  # no slivers
        views = cores.flatten(1).any(1).nonzero()[:, 0]
        return dict(zip(views.tolist(), map(_solid, cores[views].cpu().numpy()), strict=True))

    def _marked(self, views: Tensor, renders: Tensor) -> Tensor:
        photos, whites, unit = self.photos[views], self.whites[views], self.studio.unit
        color, depth, alpha = renders.split([3, 1, 1], dim=1)
        nearness = inverse_depth(depth, alpha, unit).permute(0, 2, 3, 1) / unit
        points = torch.cat([slopes_of(self.pinhole, photos).expand(len(views), -1, -1, -1), nearness], 3)
        others = views + views.new_tensor(_WITNESSES)[:, None]  # [witnesses, V]
        exists, others = (others >= 0) & (others < len(self.poses)), others.clamp(0, len(self.poses) - 1)
        other_from_view = self.poses[others] @ _inverted(self.poses[views])
        places, is_seen = places_in(
            self.pinhole, (points.flatten(1, 2) @ other_from_view.mT).unflatten(2, photos.shape[2:])
        )
        is_seen &= exists[..., None, None]
        carried = grid_sample(self.photos[others.flatten()], places.flatten(0, 1), "bilinear", "border", False)
        carried, shared_whites = carried.unflatten(0, others.shape), torch.minimum(self.whites[others], whites)
        learnt = color / alpha.clamp_min(0.1)
        learnt = srgb_from_linear(learnt) if self.studio.linear else learnt
        objections = (is_seen & _differ(carried, photos, shared_whites)).sum(0)
        is_known = (is_seen & ~_differ(carried, learnt, shared_whites)).sum(0) >= _CONFIRMATIONS
        is_outvoted = (objections > _MAJORITY * is_seen.sum(0)) & (objections > 2)
        return is_outvoted & is_known & _differ(learnt, photos, whites)

    def ghosts(self, gaussians: Gaussians, masks: dict[int, np.ndarray]) -> Tensor:
        """The rows of the Gaussians that mostly depict what the masks cover. Nothing would ever correct those."""
        covers, masked = torch.zeros_like(self.photos[:, :1]), list(masks)
        covers[masked, 0] = covers.new_tensor(np.array(list(masks.values())))
        suspects, images = torch.arange(len(gaussians), device=covers.device), torch.cat([self.photos, covers], 1)

        def poll(views: slice | list[int]) -> Tensor:
            pictures, poses = images[views], self.poses[views]
            batches = suspects.split(batch_size(len(poses), poses.device))
            return torch.cat([self._poll(gaussians, rows, pictures, poses) for rows in batches], 1)

        # Most can be ruled out at once, since a ghost is covered in three views out of four that face it.
        faced, covered, _ = poll(slice(None, None, max(len(covers) // 16, 1)))
        suspects = suspects[(covered > 0) | (faced == 0)]
        if 2 * len(masked) < len(covers):  # on a long walk, those few views face little of the scene
            suspects = suspects[poll(masked)[1] > 0]
        faced, covered, votes = poll(slice(None))
        return suspects[(votes > 0) & (covered > _HIDDEN * faced)]

    def _poll(self, gaussians: Gaussians, rows: Tensor, images: Tensor, poses: Tensor) -> Tensor:
        """[3, rows] how many views face each, how many of those mask it, and the vote of those that it resembles."""
        colors = 0.5 + CONSTANT_HARMONIC * gaussians.harmonics[rows, 0].T
        places, is_seen = places_in(self.pinhole, gaussians.means[rows] @ poses[:, :3, :3].mT + poses[:, None, :3, 3])
        found = grid_sample(images, places[:, None], "nearest", "zeros", False)[:, :, 0]  # [V, 4, rows]
        resembles = (found[:, :3] - colors).abs().amax(1) < _SAME
        return torch.stack(
            [each.sum(0) for each in (is_seen, is_seen * found[:, 3], is_seen * resembles * (2 * found[:, 3] - 1))]
        )


def _inverted(poses: Tensor) -> Tensor:
    """On the host, where it needs no linear algebra library to start up."""
    return poses.cpu().inverse().to(poses)


def _differ(pictures: Tensor, photos: Tensor, whites: Tensor) -> Tensor:
    """[..., h, w] bool, as far as can be seen below white. Blurring first cancels a slight misalignment."""
    first, second = (box_mean(torch.minimum(each, whites), 3) for each in (pictures, photos))
    return ((first - second).abs() > _OFF + _OFF_SHARE * torch.maximum(first, second)).any(-3)


def _solid(cores: np.ndarray) -> np.ndarray:
    """[h, w] with holes filled, and with a margin."""
    grown = cv2.dilate(cores.view(np.uint8), np.ones((15, 15), np.uint8))
    cv2.drawContours(
        grown, cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (1,), cv2.FILLED
    )
    return cv2.erode(grown, np.ones((7, 7), np.uint8)) > 0
