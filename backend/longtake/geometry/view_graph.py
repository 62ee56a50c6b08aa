"""Which keyframes see the same things, checked against two-view geometry."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pycolmap
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from longtake.geometry.features import Features, match
from longtake.geometry.parallel import parallel_map
from longtake.job.task import Task

Pair = tuple[int, int]
ViewGraph = dict[Pair, pycolmap.TwoViewGeometry]

_STEPS = (1, 2, 3, 5, 8)  # wider steps join look-alike floors and walls, and flip the path
_FIRM = 40  # inliers that hold two keyframes in one fragment
_BRIDGES_PER_VIEW = 15  # bounds the search for links between fragments


def build_view_graph(task: Task, features: list[Features], camera: pycolmap.Camera, pixel: float) -> ViewGraph:
    """Match each keyframe with its neighbours in time, then search for links across any breaks.

    `pixel` is the size of the pixels in which the features were found, in the source's.
    """
    options = pycolmap.TwoViewGeometryOptions(detect_watermark=False)
    options.ransac.mergedict({"max_error": 2 * pixel, "min_num_trials": 30, "max_num_trials": 2000, "random_seed": 0})

    def verify(least: int, pair: Pair) -> pycolmap.TwoViewGeometry:
        first, second = (features[view] for view in pair)
        matches = match(first, second)
        if len(matches) < least:  # RANSAC is slowest where it is hopeless
            return pycolmap.TwoViewGeometry()
        return pycolmap.estimate_two_view_geometry(camera, first.pixels, camera, second.pixels, matches, options)

    def link(pairs: Sequence[Pair], least: int, activity: str, start: float, end: float) -> ViewGraph:
        verified = parallel_map(partial(verify, least), pairs, task.begin(activity, start, end))
        return {pair: each for pair, each in zip(pairs, verified, strict=True) if len(each.inlier_matches) >= least}

    count = len(features)
    neighbours = [(view, view + step) for view in range(count) for step in _STEPS if view + step < count]
    graph = link(neighbours, options.min_num_inliers, "Matching keyframes", 0.2, 0.4)
    if bridges := _bridges(graph, count):
        graph |= link(bridges, _FIRM, "Joining fragments", 0.4, 0.5)
    return graph


def _bridges(graph: ViewGraph, count: int) -> list[Pair]:
    """Untried pairs from different fragments, the nearest in time first."""
    firm = np.array([pair for pair, each in graph.items() if len(each.inlier_matches) >= _FIRM], int).reshape(-1, 2)
    _, fragment = connected_components(coo_array((np.ones(len(firm)), firm.T), (count, count)), directed=False)
    bridges: list[Pair] = []
    for step in sorted(set(range(1, count)) - set(_STEPS)):
        bridges += [(int(view), int(view) + step) for view in np.flatnonzero(fragment[:-step] != fragment[step:])]
        if len(bridges) >= _BRIDGES_PER_VIEW * count:
            break
    return bridges
