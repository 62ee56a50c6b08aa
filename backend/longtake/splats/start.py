"""What training starts from: the seed stage's points, made dense where the geometry gave only sparse ones."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from longtake.formats.cameras import Pinhole
from longtake.formats.points import Points
from longtake.geometry.groups import group_by_size
from longtake.geometry.seeds import Seeds
from longtake.job.recipe import TrainRecipe
from longtake.splats.gaps import with_gaps_filled
from longtake.splats.priors import DepthTarget
from longtake.splats.stereo import DepthMaps, stereo_depth
from longtake.splats.views import View
from longtake.splats.warping import slopes_of

_SEED_PIXELS = 2  # of a depth map, between its seeds
_SAMPLE_PIXELS = 6  # and between its samples for the depth loss
_ROUGH_POINTS = 1000  # for each view at most, to bound the search


@dataclass(frozen=True)
class Start:
    seeds: Seeds
    views: list[View]  # with any depth that was found
    points: Points  # that were added


def dense_start(seeds: Seeds, views: list[View], pinhole: Pinhole, recipe: TrainRecipe, needs_stereo: bool) -> Start:
    points, guides = Points(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0)), views
    if needs_stereo and recipe.stereo_side and len(views) > 1:
        maps = stereo_depth(views, seeds.at_most(_ROUGH_POINTS * len(views)).positions, pinhole, recipe.stereo_side)
        points, views = _points_of(maps, views), _with_depth(views, maps)
        found = Seeds(points.positions, points.colors / 255, np.zeros(len(points), bool))
        seeds, guides = seeds.joined(found), [views[index] for index in maps.views]
    return Start(with_gaps_filled(seeds, guides, pinhole) if recipe.fill_gaps else seeds, views, points)


def _points_of(maps: DepthMaps, views: list[View]) -> Points:
    """One for each cube that looks a few pixels wide."""
    poses = maps.nearness.new_tensor(np.array([views[index].world_from_camera for index in maps.views]))
    seen = slopes_of(maps.pinhole, poses) / maps.nearness[..., None]  # [R, h, w, 3]
    positions = seen @ poses[:, None, :3, :3].mT + poses[:, None, None, :3, 3]
    colors = torch.stack([views[index].pixels(maps.pinhole) for index in maps.views]).permute(0, 2, 3, 1)
    every = np.s_[:, ::_SEED_PIXELS, ::_SEED_PIXELS]
    columns = torch.cat([each[every] for each in (positions, colors, maps.confidence[..., None], seen[..., 2:])], 3)
    rows = columns[maps.nearness[every] > 0].cpu().numpy()
    cubes = group_by_size(rows[:, :3], rows[:, 7] * (_SEED_PIXELS / maps.pinhole.fx))
    kept = np.empty(cubes.max(initial=-1) + 1, int)
    kept[cubes] = np.arange(len(cubes))
    return Points(rows[kept, :3], rows[kept, 3:6], rows[kept, 6])


def _with_depth(views: list[View], maps: DepthMaps) -> list[View]:
    nearness = maps.nearness[:, _SAMPLE_PIXELS // 2 :: _SAMPLE_PIXELS, _SAMPLE_PIXELS // 2 :: _SAMPLE_PIXELS]
    owner, y, x = torch.nonzero(nearness, as_tuple=True)
    places = (each * _SAMPLE_PIXELS + _SAMPLE_PIXELS // 2 + 0.5 for each in (x, y))
    shares = (each / side for each, side in zip(places, (maps.pinhole.width, maps.pinhole.height), strict=True))
    samples = torch.stack([*shares, 1 / nearness[owner, y, x]], 1)
    views = list(views)
    for index, found in zip(maps.views, samples.split(nearness.count_nonzero((1, 2)).tolist()), strict=True):
        known = views[index].depth
        views[index] = replace(views[index], depth=DepthTarget(torch.cat([known.samples, found]) if known else found))
    return views
