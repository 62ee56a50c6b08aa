"""A lens for each keyframe, where the footage needs it: stabilisation shifts the picture, and focusing scales it.

Adjusted all at once, the lenses' centres would wander off, since a shift looks much like a turn. So they are
fitted in turns with the rest, and only what changes from view to view gets a hold.
"""

from dataclasses import replace

import numpy as np

from longtake.formats.cameras import Lens
from longtake.geometry.adjust import FINE, Effort, adjust_path, bundle_adjust, typical_miss, with_points
from longtake.geometry.lenses import slopes_at
from longtake.geometry.resection import resect
from longtake.geometry.result import Geometry

_HINT = 0.95  # of the typical miss, at most, may be left by freeing the lenses with the points held still
_WORTH = 0.75  # and once all is adjusted
_TURNS = 3
_CENTRED = Effort(FINE.tracks // 2, FINE.loss, 1e-3, 2 * FINE.outlier, FINE.least_angle, moves_centre=False)


def with_breathing(start: Geometry, steady: Geometry, pixel: float) -> Geometry:
    """`steady`, which is `start` adjusted with one lens, unless a lens for each view fits clearly better."""
    if not steady.views.solved.any():
        return steady
    some = np.flatnonzero(steady.views.solved)[:: len(steady.views) // 60 + 1]
    fixed, freed = (np.mean([_resected(steady, view, pixel, each)[2] for view in some]) for each in (False, True))
    if freed > _HINT * fixed:
        return steady
    count = len(start.views)
    free = replace(start, lenses=start.lenses * count, views=replace(start.views, lens=np.arange(count)))
    free = bundle_adjust(free, pixel, _CENTRED)
    for _ in range(_TURNS):
        free = _adjusted_together(_each_resected(free, pixel), start, pixel)
    free = adjust_path(_each_resected(free, pixel), pixel, replace(FINE, moves_centre=False))
    return free if typical_miss(free) < _WORTH * typical_miss(steady) else steady


def reference_lens(lenses: list[Lens]) -> Lens:
    return replace(lenses[0], params=np.median([each.params for each in lenses], axis=0).tolist())


def _resected(geometry: Geometry, view: int, pixel: float, breathes: bool) -> tuple[np.ndarray, Lens, float]:
    """A view's pose, lens and typical miss."""
    tracks, lens = geometry.tracks, geometry.lenses[geometry.views.lens[view]]
    rows, pose, (focal, *_) = tracks.rows(view), geometry.views.world_from_camera[view], lens.params
    if not geometry.views.solved[view] or rows.stop - rows.start < 20:
        return pose, lens, 0.0
    slopes, points = (
        slopes_at([lens], 0 * tracks.view[rows], tracks.pixel[rows]),
        geometry.points.positions[tracks.point[rows]],
    )
    (found,), (change,), (miss,) = resect(np.linalg.inv(pose)[None], points, slopes[None], breathes, pixel / focal)
    return np.linalg.inv(found), replace(lens, params=(lens.params + focal * np.append(change, 0)).tolist()), miss


def _each_resected(geometry: Geometry, pixel: float) -> Geometry:
    poses, lenses, _ = zip(
        *(_resected(geometry, view, pixel, True) for view in range(len(geometry.views))), strict=True
    )
    return replace(geometry, lenses=list(lenses), views=replace(geometry.views, world_from_camera=np.array(poses)))


def _adjusted_together(free: Geometry, start: Geometry, pixel: float) -> Geometry:
    """Adjust the lens that they all vary, with each one's zoom and shift taken out of its sightings."""
    shared, tracks, views = reference_lens(free.lenses), start.tracks, free.views
    params = np.array([each.params for each in free.lenses])
    zooms, centres = params[:, :1] / shared.params[0], params[:, 1:3]
    steadied = replace(tracks, pixel=(tracks.pixel - centres[tracks.view]) / zooms[tracks.view] + shared.params[1:3])
    one = with_points([shared], replace(views, lens=0 * views.lens), steadied, start.points.colors, pixel, _CENTRED)
    one = bundle_adjust(one, pixel, _CENTRED)
    focal, *_, distortion = one.lenses[0].params
    lenses = [
        replace(shared, params=[focal * zoom, *centre, distortion])
        for (zoom,), centre in zip(zooms.tolist(), centres.tolist(), strict=True)
    ]
    return with_points(lenses, replace(one.views, lens=views.lens), tracks, start.points.colors, pixel, _CENTRED)
