"""Bundle adjustment from a prior, which then fills in wherever features fail."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from longtake.geometry.adjust import bundle_adjust
from longtake.geometry.prior.maps import DepthMap
from longtake.geometry.result import Geometry, Views
from longtake.geometry.similarity import Similarity, nearest_rotations

_FIRM = 20  # well-placed points that fix a view, or that two views share
_WELL_PLACED = 0.3  # a point's confidence
_DISOWNED = 0.3  # a view with plenty of features, of which a smaller share agrees with it, is simply wrong
_NEIGHBOURS = 4  # firm views over which the prior's jitter is averaged


def adjust_prior(prior: Geometry, maps: Path, pixel: float) -> tuple[Geometry, np.ndarray]:
    """New lenses and views, and [V] the scale of each view's depth map. Its points and tracks are spent."""
    count = len(prior.views.frame)
    if not len(prior.points):
        return prior, np.ones(count)
    rough = bundle_adjust(prior, pixel, rough=True)
    found, agreeing = (np.bincount(each.tracks.view, minlength=count) for each in (prior, rough))
    adjusted = bundle_adjust(rough, pixel)
    scales = np.array([_depth_scale(adjusted, maps, frame) for frame in prior.views.frame])
    if np.isnan(scales).all():  # as when the camera only turns
        return prior, np.ones(count)
    fragments = np.where(np.isnan(scales), -1, _fragments(adjusted))
    poses, scales = _joined(prior.views.world_from_camera, adjusted.views.world_from_camera, scales, fragments)
    kept = (fragments >= 0) | (found < 3 * _FIRM) | (agreeing >= _DISOWNED * found)
    return replace(adjusted, views=Views(prior.views.frame[kept], prior.views.lens[kept], poses[kept])), scales[kept]


def _depth_scale(adjusted: Geometry, maps: Path, frame: int) -> float:
    """NaN where too few features have fixed the view."""
    depth, rows, lens = adjusted.depth, adjusted.depth.rows(frame), adjusted.lenses[0]
    predicted, trust = DepthMap.read(maps, frame).at(depth.pixel[rows], (lens.width, lens.height))
    ratios, is_placed = depth.depth[rows] / predicted, depth.confidence[rows] >= _WELL_PLACED
    for usable in (is_placed & (trust > 0), is_placed):
        if usable.sum() >= _FIRM:
            return float(np.median(ratios[usable]))
    return np.nan


def _fragments(geometry: Geometry) -> np.ndarray:
    """[V] labels of the groups of views that points hold together."""
    tracks, shape = geometry.tracks, (len(geometry.views.frame), len(geometry.points))
    seen = csr_array((np.ones(len(tracks.view)), (tracks.view, tracks.point)), shape)
    return connected_components(seen @ seen.T >= _FIRM, directed=False)[1]


def _joined(
    prior: np.ndarray, adjusted: np.ndarray, scales: np.ndarray, fragments: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Poses and scales for all views. Those of no fragment, and the gaps between fragments, follow the prior."""
    poses, scales, firm = adjusted.copy(), scales.copy(), np.flatnonzero(fragments >= 0)

    def near(view: int) -> np.ndarray:
        members = np.flatnonzero(fragments == fragments[view])
        return members[np.argsort(np.abs(members - view))[:_NEIGHBOURS]]

    def correction(view: int) -> Similarity:
        return Similarity.fit(prior[near(view)], poses[near(view)], np.median(scales[near(view)]))

    # Adjustment leaves each fragment adrift in its own world.
    for entry in np.sort(np.unique(fragments[firm], return_index=True)[1])[1:]:
        before, rows = correction(firm[entry - 1]), near(firm[entry])
        moved = Similarity.fit(poses[rows], before.poses(prior[rows]), before.scale / np.median(scales[rows]))
        members = fragments == fragments[firm[entry]]
        poses[members], scales[members] = moved.poses(poses[members]), moved.scale * scales[members]

    for view in np.flatnonzero(fragments < 0):
        ends = firm[(np.searchsorted(firm, view) + np.array([-1, 0])).clip(0, len(firm) - 1)]
        share = np.interp(view, ends, [0, 1])
        before, after = map(correction, ends)
        poses[view] = (1 - share) * before.poses(prior[view]) + share * after.poses(prior[view])
        poses[view, :3, :3] = nearest_rotations(poses[view, :3, :3])
        scales[view] = before.scale ** (1 - share) * after.scale**share
    return poses, scales
