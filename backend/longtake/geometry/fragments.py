"""Adjustment moves only what points hold together. The path that it started from carries the camera over the rest."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from longtake.geometry.result import Geometry
from longtake.geometry.similarity import Similarity, nearest_rotations

FIRM = 20  # well-placed points that fix a view, or that two views share
WELL_PLACED = 0.3  # a point's confidence
_NEIGHBOURS = 4  # firm views over which the prior's jitter is averaged


def fragments_of(geometry: Geometry) -> np.ndarray:
    """[V] labels of the groups of views that points hold together, and -1 for a view in none."""
    tracks, _ = geometry.tracks.where(geometry.depth.confidence >= WELL_PLACED)
    seen = csr_array((np.ones(len(tracks.view)), (tracks.view, tracks.point)), (len(geometry.views), len(tracks.view)))
    labels = connected_components(seen @ seen.T >= FIRM, directed=False)[1]
    # Any two pictures of tiles can be matched somehow; only a third can confirm a point.
    confirmed = np.bincount(labels[tracks.view], np.bincount(tracks.point)[tracks.point] > 2, len(labels)) / 3
    return np.where((np.bincount(labels)[labels] > 1) & (confirmed[labels] >= FIRM), labels, -1)


def joined(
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
