"""The second half of the geometry stage when LoGeR is its engine. Dense depth stays in its maps until refine."""

import shutil

import numpy as np

from longtake.formats.points import Points
from longtake.geometry import sfm
from longtake.geometry.matches import Matches, find_matches
from longtake.geometry.prior.check import features_in_world, judge
from longtake.geometry.prior.maps import maps_folder
from longtake.geometry.prior.reading import Prior, read_prior
from longtake.geometry.result import Depth, Geometry, Views
from longtake.job.task import Facts, Task
from longtake.loger.store import WindowStore
from longtake.video.keyframes import Keyframes


def solve(task: Task, keyframes: Keyframes) -> tuple[Geometry, Facts]:
    matches, store = find_matches(task, keyframes), WindowStore.open(task.job)
    assert store
    on_progress = task.begin("Merging windows", 0.5, 0.6)
    prior = read_prior(store, keyframes, task.recipe.geometry.scale_mode, task.output, on_progress)
    verdict = judge(prior, keyframes, matches)
    if verdict.objection:
        reason = f"LoGeR's prediction was rejected, since {verdict.objection}; structure from motion ran instead."
        task.warn(reason)
        shutil.rmtree(maps_folder(task.output))
        geometry, facts = sfm.from_matches(task, keyframes, matches)
        return geometry, prior.facts | facts | {"engine": "sfm", "engine_reason": reason}
    if verdict.checked < 0.5:
        task.warn(
            f"The pictures have too few features to check {1 - verdict.checked:.0%} of LoGeR's path; "
            "look at the camera before relying on it."
        )
    return _with_tracks(prior, keyframes, matches), prior.facts | {"prior_jitter": verdict.jitter}


def _with_tracks(prior: Prior, keyframes: Keyframes, matches: Matches) -> Geometry:
    """Each track's point starts where the prior puts its middle sighting."""
    (tracks, colors), every = matches.tracks(), range(len(keyframes.indices))
    lifted = [features_in_world(prior, keyframes, view, tracks.pixel[tracks.rows(view)]) for view in every]
    lengths = np.bincount(tracks.point)
    middles = np.argsort(tracks.point, kind="stable")[np.cumsum(lengths) - (lengths + 1) // 2]
    positions = np.nan_to_num(np.concatenate(lifted)[middles])
    points = Points(positions, colors, np.ones(len(positions)))
    views = Views.of(np.array(keyframes.indices), prior.world_from_camera)
    return Geometry([prior.lens], views, points, tracks, Depth(np.zeros(0, int), np.zeros((0, 2)), *np.zeros((2, 0))))
