"""Seeds for the parts of pictures that the geometry left empty: blank walls, snow, sky.

Without them a gap is filled by stretching whatever Gaussians border it, which is slow and leaves smears.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from longtake.formats.cameras import Pinhole
from longtake.formats.poses import transform
from longtake.geometry.groups import group_by_size
from longtake.geometry.seeds import Seeds
from longtake.splats.views import View, expect

_CELLS = 20  # along the long side: each view may add a seed in each
_GAP = 1.0  # cells from the nearest depth sample
_NEIGHBOURS = 5  # samples whose median depth a gap takes


def with_gaps_filled(seeds: Seeds, views: Sequence[View], pinhole: Pinhole) -> Seeds:
    grid = pinhole.scaled(_CELLS / max(pinhole.width, pinhole.height))
    cells = np.indices((grid.width, grid.height)).reshape(2, -1).T
    found = [np.zeros((0, 7))]
    expect(views := [view for view in views if len(view.depth or ()) >= _NEIGHBOURS])
    for view in views:
        assert view.depth
        known = view.depth.samples.cpu().numpy()
        samples = KDTree(known[:, :2] * (grid.width, grid.height), balanced_tree=False)
        distances, nearest = samples.query(cells + 0.5, _NEIGHBOURS)
        is_gap = distances[:, 0] > _GAP
        x, y = cells[is_gap].T
        depths = np.median(known[nearest[is_gap], 2], axis=1)
        rays = np.column_stack([(x + 0.5 - grid.cx) / grid.fx, (y + 0.5 - grid.cy) / grid.fy, np.ones(len(x))])
        positions = transform(view.world_from_camera, rays * depths[:, None])
        found.append(np.column_stack([positions, view.photo(grid).cpu().numpy()[:, y, x].T, depths / grid.fx]))

    # Views overlap, so keep one seed for each cube about a cell wide.
    guesses = np.concatenate(found)
    guesses = guesses[np.unique(group_by_size(guesses[:, :3], guesses[:, 6]), return_index=True)[1]]
    return seeds.joined(Seeds(guesses[:, :3], guesses[:, 3:6], np.zeros(len(guesses), bool)))
