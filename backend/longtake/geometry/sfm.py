"""The weight-free engine: structure from motion, on trails and SIFT features."""

from dataclasses import replace

import numpy as np

from longtake.formats.cameras import Lens
from longtake.geometry.adjust import ROUGH, adjust_path, bundle_adjust, with_points
from longtake.geometry.edges import Edges, guess_lens, relative_poses
from longtake.geometry.loops import candidates, credible
from longtake.geometry.matches import Matches, find_matches
from longtake.geometry.places import signatures
from longtake.geometry.result import Geometry, Views
from longtake.geometry.shots import find_cuts, views_in_shots
from longtake.geometry.start import Start, start_from
from longtake.job import arrays
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task
from longtake.video.keyframes import Keyframes
from longtake.video.trails import TRAILS, Trails

_FEWEST_ACROSS = 25  # matches that link distant keyframes
_SEARCHES = 4  # for such links; each that joins fragments lets the next look further
_CALIBRATIONS, _STRETCH = 3, 30  # attempts at most, and keyframes in each
_CLOSE = 0.03  # a relative error of the focal length that adjustment can be left to remove
_UNADJUSTED, _CALIBRATING = replace(ROUGH, outlier=30.0), replace(ROUGH, tracks=15)


def solve(task: Task, keyframes: Keyframes) -> tuple[Geometry, Facts]:
    return from_matches(task, keyframes, find_matches(task, keyframes))


def from_matches(task: Task, keyframes: Keyframes, matches: Matches) -> tuple[Geometry, Facts]:
    trails = arrays.load(task.job.folder("frames") / TRAILS, Trails)
    lens, edges, start = _calibrated(task, matches, keyframes.focal)
    cuts = find_cuts(start, keyframes, trails)
    matches, start, loops = _with_distant_links(task, matches, edges, start, lens)
    del edges
    if not start.is_posed.any():
        raise no_path(task)

    task.begin("Adjusting cameras", 0.9, 1)
    views = views_in_shots(start, keyframes, cuts, trails, lens)
    geometry = adjust_path(_unadjusted(matches, lens, views, start.is_posed), matches.pixel, ROUGH)
    if not geometry.views.solved.any():
        raise no_path(task)
    return geometry, {"cuts": cuts, "loop_links": loops}


def no_path(task: Task) -> InputError:
    return InputError(
        f"No camera path was found in '{task.input}'; it needs sharp, textured pictures "
        "from a camera that travels rather than turning on the spot."
    )


def _calibrated(task: Task, matches: Matches, recorded_focal: float) -> tuple[Lens, Edges, Start]:
    """Pairs alone cannot tell the focal length of an orbit, so the stretch that turns most is adjusted to check it."""
    lens, count = guess_lens(matches, recorded_focal), len(matches.features)
    for attempt in range(_CALIBRATIONS):
        edges = relative_poses(
            matches, matches.links, lens, task.begin("Solving cameras", 0.7 + 0.03 * attempt, 0.73 + 0.03 * attempt)
        )
        if len(edges) < 2:
            raise no_path(task)
        start = start_from(edges, lens, count, matches.pixel)
        begins = np.arange(max(count - _STRETCH, 0) + 1)
        begin = (start.turned[(begins + _STRETCH).clip(max=count - 1)] - start.turned[begins]).argmax()
        is_chosen = start.is_posed & (np.abs(np.arange(count) - begin - _STRETCH / 2) <= _STRETCH / 2)
        if not is_chosen.any() or attempt == _CALIBRATIONS - 1:
            break
        views = Views.of(np.flatnonzero(is_chosen), start.world_from_camera[is_chosen])
        (better,) = bundle_adjust(_unadjusted(matches, lens, views, is_chosen), matches.pixel, _CALIBRATING).lenses
        if not _CLOSE < abs(better.params[0] / lens.params[0] - 1) < 1:
            break
        lens = better
    return lens, edges, start


def _unadjusted(matches: Matches, lens: Lens, views: Views, is_chosen: np.ndarray) -> Geometry:
    """`views` are the chosen keyframes."""
    links = {pair: rows for pair, rows in matches.links.items() if is_chosen[list(pair)].all()}
    tracks, colors = replace(matches, links=links).tracks()
    tracks = replace(tracks, view=np.cumsum(is_chosen)[tracks.view] - 1)
    return with_points([lens], views, tracks, colors, matches.pixel, _UNADJUSTED)


def _with_distant_links(
    task: Task, matches: Matches, edges: Edges, start: Start, lens: Lens
) -> tuple[Matches, Start, int]:
    """The matches that gave edges, less their descriptors; the start from them all; and how many links were added."""
    places, links, tried, near = signatures(matches.features), dict(matches.links), set(matches.links), len(edges)
    on_progress = task.begin("Closing loops", 0.8, 0.9)
    for _ in range(_SEARCHES):
        pairs = [pair for pair in candidates(*places, start.fragment) if pair not in tried]
        tried.update(pairs)
        found = {
            pair: rows for pair, rows in matches.verified(pairs, on_progress).items() if len(rows) >= _FEWEST_ACROSS
        }
        accepted = credible(relative_poses(matches, found, lens, lambda done: None), start)
        if not accepted:
            break
        links, edges, fragments = links | found, edges | accepted, start.fragment.max()
        start, on_progress = start_from(edges, lens, len(matches.features), matches.pixel), lambda done: None
        if start.fragment.max() in (0, fragments):
            break
    features = [replace(each, descriptors=each.descriptors[:0].copy()) for each in matches.features]
    return replace(matches, features=features, links={pair: links[pair] for pair in edges}), start, len(edges) - near
