"""Bundle adjustment from a prior, which then fills in wherever features fail."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from longtake.geometry.adjust import FINE, ROUGH, bundle_adjust
from longtake.geometry.fragments import FIRM, WELL_PLACED, fragments_of, joined
from longtake.geometry.prior.maps import DepthMap
from longtake.geometry.result import Geometry

_DISOWNED = 0.3  # a view with plenty of features, of which a smaller share agrees with it, is simply wrong


def adjust_prior(prior: Geometry, maps: Path, pixel: float) -> tuple[Geometry, np.ndarray]:
    """New lenses and views, and [V] the scale of each view's depth map. Its points and tracks are spent."""
    count = len(prior.views.frame)
    if not len(prior.points):
        return prior, np.ones(count)
    rough = bundle_adjust(prior, pixel, ROUGH)
    found, agreeing = (np.bincount(each.tracks.view, minlength=count) for each in (prior, rough))
    adjusted = bundle_adjust(rough, pixel, FINE)
    scales = np.array([_depth_scale(adjusted, maps, frame) for frame in prior.views.frame])
    fragments = np.where(np.isnan(scales), -1, fragments_of(adjusted))
    if (fragments < 0).all():  # as when the camera only turns
        return prior, np.ones(count)
    poses, scales = joined(prior.views.world_from_camera, adjusted.views.world_from_camera, scales, fragments)
    kept = (fragments >= 0) | (found < 3 * FIRM) | (agreeing >= _DISOWNED * found)
    return replace(adjusted, views=replace(prior.views, world_from_camera=poses)[kept]), scales[kept]


def _depth_scale(adjusted: Geometry, maps: Path, frame: int) -> float:
    """NaN where too few features have fixed the view."""
    depth, rows, lens = adjusted.depth, adjusted.depth.rows(frame), adjusted.lenses[0]
    predicted, trust = DepthMap.read(maps, frame).at(depth.pixel[rows], (lens.width, lens.height))
    ratios, is_placed = depth.depth[rows] / predicted, depth.confidence[rows] >= WELL_PLACED
    for usable in (is_placed & (trust > 0), is_placed):
        if usable.sum() >= FIRM:
            return float(np.median(ratios[usable]))
    return np.nan
