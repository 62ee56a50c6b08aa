"""The frames between keyframes, each solved from the trails that pass through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from longtake.formats.cameras import Lens
from longtake.formats.poses import transform
from longtake.geometry.interpolate import poses_at, values_at
from longtake.geometry.lenses import slopes_at
from longtake.geometry.resection import resect
from longtake.geometry.result import Tracks, Views
from longtake.geometry.structure import directions, triangulate
from longtake.job.task import OnProgress, counted
from longtake.video.trails import Trails

_FEWEST, _MOST = 12, 200  # trails for a frame
_OUTLIER = 1.5  # pixels


@dataclass(frozen=True)
class Path:
    """Every one of the F frames."""

    world_from_camera: np.ndarray  # [F, 4, 4]
    lens_params: np.ndarray  # [F, 4] of a SIMPLE_RADIAL lens; empty rows for the lenses of a data set
    solved: np.ndarray  # [F] bool


def solve_frames(
    lenses: list[Lens],
    views: Views,
    trails: Trails,
    times: np.ndarray,
    cuts: Sequence[int],
    pixel: float,
    on_progress: OnProgress,
) -> Path:
    """Frames that no trails fix are interpolated."""
    params = np.array([lenses[lens].params for lens in views.lens]) if len(trails.frame) else np.zeros((len(views), 0))
    solved = np.isin(np.arange(len(times)), views.frame[views.solved])
    path = Path(
        poses_at(times, cuts, views.frame, views.world_from_camera), values_at(times, cuts, views.frame, params), solved
    )
    ends = [*views.frame[1:], len(times)]
    for view in counted(range(len(views)), len(views), on_progress):
        frames = np.arange(views.frame[view] + 1, ends[view])
        if len(frames) and len(trails.frame) and views.solved[view : view + 2].all():
            _solve_stretch(path, frames, lenses, views, view, trails, pixel / lenses[0].params[0])
    return path


def _solve_stretch(
    path: Path, frames: np.ndarray, lenses: list[Lens], views: Views, view: int, trails: Trails, angle: float
) -> None:
    """Fill in `path` for the `frames` that follow a view."""
    last = min(frames[-1] + 1, len(path.solved) - 1)
    passing = trails.trail[trails.shared(views.frame[view], last)[:, 0]]
    passing = passing[:: max(-(-len(passing) // _MOST), 1)]
    if len(passing) < _FEWEST:
        return
    near = views[np.flatnonzero(views.solved & (np.abs(np.arange(len(views)) - view - 0.5) < 2))]
    sightings = [trails.rows_of(passing, frame) for frame in near.frame]
    rows = np.concatenate(sightings)
    seen_by = np.repeat(np.arange(len(near)), [len(each) for each in sightings])
    tracks = Tracks(seen_by, np.searchsorted(passing, trails.trail[rows]), trails.pixel[rows])
    points = triangulate(near.world_from_camera[seen_by, :3, 3], directions(lenses, near, tracks), tracks.point, angle)

    span = np.arange(views.frame[view], last + 1)
    pixels = np.concatenate([trails.pixel[trails.rows_of(passing, frame)] for frame in span])
    own = [replace(lenses[0], params=each) for each in path.lens_params[span].tolist()] if len(lenses) > 1 else lenses
    slopes = slopes_at(own, np.arange(len(span)).repeat(len(passing)) % len(own), pixels).reshape(len(span), -1, 2)
    camera_from_world = np.linalg.inv(path.world_from_camera[span])

    # A corner slides as it is followed. Taking out its misses at the keyframes makes the path meet them exactly.
    known = [0, -1 if view + 1 < len(views) else 0]
    seen = transform(camera_from_world[known, None], points)
    slides = slopes[known] - seen[..., :2] / seen[..., 2:]
    is_sound = (np.linalg.norm(slides, axis=2) < _OUTLIER * angle).all(0) & (seen[..., 2] > 0).all(0)
    if is_sound.sum() < _FEWEST:
        return
    slopes -= slides[0] + np.linspace(0, 1, len(span))[:, None, None] * (slides[1] - slides[0])
    inner = slice(1, len(frames) + 1)
    found, changes, misses = resect(
        camera_from_world[inner], points[is_sound], slopes[inner, is_sound], len(lenses) > 1, angle
    )
    is_good = misses < _OUTLIER * angle
    frames, changes = frames[is_good], changes[is_good]
    path.world_from_camera[frames], path.solved[frames] = np.linalg.inv(found[is_good]), True
    path.lens_params[frames, :3] += path.lens_params[frames, :1] * changes
