"""What the pictures say for themselves, whichever engine then uses it."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pycolmap
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from longtake.geometry.features import Features, detect
from longtake.geometry.parallel import parallel_map
from longtake.geometry.result import Tracks
from longtake.geometry.view_graph import ViewGraph, build_view_graph
from longtake.job.task import Task
from longtake.video.images import fitted, read_image, resized
from longtake.video.keyframes import Keyframes, image_path

_FOCAL_GUESS = 0.85  # in long sides: a phone's main camera


@dataclass(frozen=True)
class Matches:
    features: list[Features]  # for each keyframe
    graph: ViewGraph
    camera: pycolmap.Camera  # a guess
    pixel: float  # the size of the pixels in which the features were found, in the source's

    def tracks(self) -> Tracks:
        """Chains of matches. A chain that passes through one picture twice holds a false match, and is dropped."""
        starts = np.array([0, *accumulate(len(each.pixels) for each in self.features)])
        links = [each.inlier_matches + starts[list(pair)] for pair, each in self.graph.items()]
        links_from, links_to = np.concatenate([np.zeros((0, 2), int), *links]).T
        adjacency = coo_array((np.ones(len(links_from)), (links_from, links_to)), (starts[-1], starts[-1]))
        count, chain = connected_components(adjacency, directed=False)
        view = np.repeat(np.arange(len(self.features)), np.diff(starts))
        views_seen = np.bincount(np.unique(view * count + chain) % max(count, 1), minlength=count)
        kept = ((views_seen > 1) & (views_seen == np.bincount(chain, minlength=count)))[chain]
        pixels = np.concatenate([each.pixels for each in self.features])
        return Tracks(view[kept], np.unique(chain[kept], return_inverse=True)[1], pixels[kept])


def find_matches(task: Task, keyframes: Keyframes) -> Matches:
    recipe, size = task.recipe.geometry, (keyframes.width, keyframes.height)
    reduced = fitted(tuple(task.job.facts()["training_size"]), recipe.long_side)

    def features_of(frame: int) -> Features:
        return detect(resized(read_image(image_path(task.job.folder("frames"), frame)), reduced), recipe.features, size)

    features = parallel_map(features_of, keyframes.indices, task.begin("Finding features", 0, 0.2))
    camera = pycolmap.Camera.create_from_model_name(1, "SIMPLE_RADIAL", _FOCAL_GUESS * max(size), *size)
    pixel = max(size) / max(reduced)
    return Matches(features, build_view_graph(task, features, camera, pixel), camera, pixel)
