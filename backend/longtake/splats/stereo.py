"""Dense depth from solved cameras: sweep planes through each picture, and keep what the neighbouring maps confirm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import grid_sample

from longtake.formats.cameras import Pinhole
from longtake.splats.views import View, stacked_pixels
from longtake.splats.warping import batch_size, box_mean, places_in, slopes_of

_EVERY, _FEWEST = 3, 12  # views get a map
_SOURCES, _CANDIDATES = 4, 32  # views that a picture is compared with, out of the nearest cameras
_PLANES = 0.2  # for each pixel of the long side
_TRAVEL = 1.2  # pixels that a source should move from one plane to the next
_CELLS = 9  # along the long side of the rough map that the sparse points give
_WINDOW = 5  # pixels
_FAINTEST = 2e-5  # variance; flatter windows correlate with nothing
_LEAST_CORRELATION = 0.6
_AGREEMENT = 0.03  # of inverse depth


@dataclass(frozen=True)
class DepthMaps:
    views: np.ndarray  # [R] which have one
    pinhole: Pinhole
    nearness: Tensor  # [R, h, w] inverse depth; zero where it is unknown
    confidence: Tensor  # [R, h, w] up to 1


def stereo_depth(views: Sequence[View], points: np.ndarray, pinhole: Pinhole, long_side: int) -> DepthMaps:
    """`points` [P, 3] say how near and far to look."""
    small = pinhole.scaled(min(long_side / max(pinhole.width, pinhole.height), 1))
    greys = stacked_pixels(views, small).float().mean(1, keepdim=True) / 255 - 0.5
    poses = np.array([view.world_from_camera for view in views])
    references = np.arange(0, len(views), int(np.clip(len(views) // _FEWEST, 1, _EVERY)))
    rough, slopes = _rough_points(poses[references], greys.new_tensor(points), small), slopes_of(small, greys)
    planes = max(round(_PLANES * max(small.width, small.height)), 8)
    maps = greys.new_zeros(2, len(references), small.height, small.width)
    partners, partner_poses = _partners(poses, references, rough, _TRAVEL * planes / small.fx, small)
    others, other_from_view = torch.from_numpy(partners).to(greys.device), greys.new_tensor(partner_poses)
    for index, view in enumerate(references.tolist()):
        if len(rough[index]):
            nearness = torch.linspace(*_range(rough[index]), planes, device=greys.device)
            places = _swept(slopes, nearness, other_from_view[index], small)
            maps[0, index], maps[1, index] = _best_plane(
                _correlations(greys[view], greys[others[index]], places), nearness
            )
        if (excluded := views[view].excluded(small)) is not None:
            maps[0, index] *= ~excluded
    is_confirmed = _confirmed(maps[0], poses[references], rough, small)
    return DepthMaps(references, small, maps[0] * is_confirmed, maps[1])


def _rough_points(poses: np.ndarray, points: Tensor, pinhole: Pinhole) -> list[np.ndarray]:
    """For each camera, [C, 3] in its frame: a point in each cell of its picture, as near as the nearest seen there."""
    grid = pinhole.scaled(_CELLS / max(pinhole.width, pinhole.height))
    nearness = points.new_zeros(len(poses), grid.height * grid.width)
    batch = batch_size(len(points), points.device)
    for pose, rows in zip(points.new_tensor(np.linalg.inv(poses)).split(batch), nearness.split(batch), strict=True):
        seen = points @ pose[:, :3, :3].mT + pose[:, None, :3, 3]
        places, is_seen = places_in(grid, seen)
        x, y = (
            ((places[..., axis] + 1) / 2 * side).long().clamp(0, side - 1)
            for axis, side in enumerate((grid.width, grid.height))
        )
        rows.scatter_reduce_(1, y * grid.width + x, torch.where(is_seen, 1 / seen[..., 2], 0), "amax")
    slopes = slopes_of(grid, torch.empty(0)).flatten(0, 1).numpy()
    return [slopes[row > 0] / row[row > 0, None] for row in nearness.cpu().numpy()]


def _range(rough: np.ndarray) -> tuple[float, float]:
    """The least and greatest inverse depth to try."""
    nearness = np.sort(1 / rough[:, 2])
    return 0.4 * float(nearness[0]), 1.3 * float(nearness[int(0.9 * len(nearness))])


def _partners(
    poses: np.ndarray, views: np.ndarray, rough: list[np.ndarray], travel: float, pinhole: Pinhole
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `views`, the others that see most of it from so far aside that its range of depths spans `travel`,
    an angle: [R, S] their numbers, and [R, S, 4, 4] their poses from its.
    """
    count = min(_CANDIDATES + 1, len(poses))
    nearby = KDTree(poses[:, :3, 3]).query(poses[views, :3, 3], range(1, count + 1))[1]
    other_from_view, scores = np.linalg.inv(poses)[nearby] @ poses[views, None], np.zeros(nearby.shape)
    for index, points in enumerate(rough):
        if len(points):
            steps = other_from_view[index, :, None, :3, 3]
            seen = points @ other_from_view[index, :, :3, :3].swapaxes(1, 2) + steps
            places = pinhole.project(seen.reshape(-1, 3)).reshape(count, -1, 2) / (pinhole.width, pinhole.height)
            is_seen = (seen[..., 2] > 0) & (np.abs(places[..., 0] - 0.5) < 0.5) & (np.abs(places[..., 1] - 0.5) < 0.5)
            along = (seen @ steps.swapaxes(1, 2))[..., 0] ** 2 / np.einsum("vpi,vpi->vp", seen, seen)
            aside = np.sqrt(np.abs((steps**2).sum(2) - along))
            misfit = np.log(aside * np.ptp(_range(points)) / travel + 1e-9)
            scores[index] = (is_seen / (1 + misfit**2)).mean(1)
    best = np.argsort(-np.where(nearby == views[:, None], -1, scores))[:, : min(_SOURCES, max(count - 1, 1))]
    return np.take_along_axis(nearby, best, 1), np.take_along_axis(other_from_view, best[..., None, None], 1)


def _swept(slopes: Tensor, nearness: Tensor, other_from_view: Tensor, pinhole: Pinhole) -> Tensor:
    """[S, D, h, w, 2] where each pixel falls in each source, for each plane; far outside if behind it."""
    p = pinhole
    lens = slopes.new_tensor(
        [[2 * p.fx / p.width, 0, 2 * p.cx / p.width - 1], [0, 2 * p.fy / p.height, 2 * p.cy / p.height - 1], [0, 0, 1]]
    )
    matrices = lens @ other_from_view[:, :3]
    turned, steps = slopes @ matrices[:, None, :, :3].mT, nearness[:, None] * matrices[:, None, :, 3]
    seen = turned[:, None] + steps[:, :, None, None]
    return seen[..., :2] / seen[..., 2:].clamp_min(1e-6)


def _correlations(grey: Tensor, sources: Tensor, places: Tensor) -> Tensor:
    """[D, h, w] with the two sources that agree best, since the others may be hidden."""
    carried = grid_sample(sources, places.flatten(1, 2), "bilinear", "zeros", False).view(places.shape[:-1])
    own, other = _mean(grey), _mean(carried)
    variances = (_mean(grey * grey) - own * own + _FAINTEST) * (_mean(carried * carried) - other * other + _FAINTEST)
    best = second = (correlations := (_mean(carried * grey) - own * other) * variances.rsqrt())[0]
    for index, each in enumerate(correlations[1:]):
        lesser = torch.minimum(best, each)
        best, second = torch.maximum(best, each), torch.maximum(second, lesser) if index else lesser
    return _mean((best + second) / 2)


def _mean(images: Tensor) -> Tensor:
    return box_mean(images, _WINDOW)


def _best_plane(correlations: Tensor, nearness: Tensor) -> tuple[Tensor, Tensor]:
    """Inverse depth at the top of a parabola through the best planes, or zero; and the correlation there."""
    best, plane = correlations.max(0)
    inner = plane.clamp(1, len(nearness) - 2)
    before, after = (correlations.gather(0, inner[None] + step)[0] for step in (-1, 1))
    offset = (after - before) / (2 * (2 * best - before - after) + 1e-6)
    found = nearness[0] + (nearness[1] - nearness[0]) * (plane + offset)
    return torch.where((best > _LEAST_CORRELATION) & (plane == inner), found, 0), best


def _confirmed(maps: Tensor, poses: np.ndarray, rough: list[np.ndarray], pinhole: Pinhole) -> Tensor:
    """[R, h, w] where another map holds the same point."""
    others, other_from_view = _partners(poses, np.arange(len(poses)), rough, 0.3, pinhole)
    points = torch.cat([slopes_of(pinhole, maps).expand(len(maps), -1, -1, -1), maps[..., None]], 3).flatten(1, 2)
    is_confirmed = torch.zeros_like(maps, dtype=torch.bool)
    for other, pose in zip(others.T, maps.new_tensor(other_from_view).unbind(1), strict=True):
        seen = (points @ pose.mT).unflatten(1, maps.shape[1:])
        found = grid_sample(maps[other, None], places_in(pinhole, seen)[0], "nearest", "zeros", False)[:, 0]
        is_confirmed |= (found * seen[..., 2] - maps).abs() < _AGREEMENT * maps
    return is_confirmed
