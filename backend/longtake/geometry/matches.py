"""What the pictures say for themselves, whichever engine then uses it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pycolmap

from longtake.geometry.features import Features, detect, match
from longtake.geometry.groups import components, sums
from longtake.geometry.pinning import Pinner
from longtake.geometry.result import Tracks
from longtake.job import arrays
from longtake.job.task import OnProgress, Task
from longtake.parallel import in_parallel, parallel_map
from longtake.video.images import Size, read_image, resized, within
from longtake.video.keyframes import Keyframes, image_path
from longtake.video.masks import read_mask
from longtake.video.trails import TRAILS, Trails

Pair = tuple[int, int]  # of keyframes, the earlier first
Links = dict[Pair, np.ndarray]  # [M, 2] the features that agree with one epipolar geometry

FEWEST = 15  # matches that link two keyframes
_STEPS = (1, 2, 3, 5)  # wider steps join look-alike floors and walls, and flip the path
_TRAIL_STEPS = (1, 3)
_CARRIED = 0.45  # a keyframe that this share of the last described one's trails passes needs no descriptors
_LONG_STEP = 2  # keyframes at most this many frames apart: the frames differ so much that corners slide
_PLENTY = 200  # trails; a keyframe with fewer counts as having lost the rest
_EPIPOLAR = 1.5  # pixels


@dataclass(frozen=True)
class Matches:
    features: list[Features]  # for each keyframe
    links: Links
    size: Size  # of the source
    pixel: float  # the size of the pixels in which the features were found, in the source's

    def pixels(self, pair: Pair, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.features[pair[0]].pixels[rows[:, 0]], self.features[pair[1]].pixels[rows[:, 1]]

    def fundamental(self, pair: Pair, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[3, 3] the epipolar geometry that most of [M, 2] matches agree with, and those that do."""
        options = pycolmap.RANSACOptions(
            max_error=_EPIPOLAR * self.pixel, confidence=0.99, min_num_trials=10, max_num_trials=1000, random_seed=0
        )
        found = len(rows) >= FEWEST and pycolmap.estimate_fundamental_matrix(*self.pixels(pair, rows), options, False)
        return (found["F"], rows[found["inlier_mask"]]) if found else (np.zeros((3, 3)), rows[:0])

    def verified(self, pairs: Sequence[Pair], on_progress: OnProgress, followed: Links | None = None) -> Links:
        """Links from the descriptors of `pairs`, and from any matches that trails have `followed`."""
        described, known = set(pairs), followed or {}

        def verify(pair: Pair) -> np.ndarray:
            found = [match(*(self.features[view] for view in pair))] if pair in described else []
            if pair in known:
                found.append(known[pair])
            return self.fundamental(pair, np.concatenate(found, dtype=np.int32))[1]

        tried = sorted(described | known.keys())
        found = zip(tried, parallel_map(verify, tried, on_progress), strict=True)
        return {pair: rows for pair, rows in found if len(rows) >= FEWEST}

    def tracks(self) -> tuple[Tracks, np.ndarray]:
        """Chains of matches, and [P, 3] their colours. Where one passes through a picture twice, neither counts."""
        starts = np.array([0, *accumulate(len(each.pixels) for each in self.features)])
        links = [rows + starts[list(pair)] for pair, rows in self.links.items()]
        chain = components(np.concatenate([np.zeros((0, 2), int), *links]), starts[-1])
        view = np.repeat(np.arange(len(self.features)), np.diff(starts))
        _, sighting, repeats = np.unique(view * len(chain) + chain, return_inverse=True, return_counts=True)
        pixels = np.concatenate([each.pixels for each in self.features])
        tracks, points = Tracks(view, chain, pixels).where(repeats[sighting] == 1)
        colors = sums(chain, np.concatenate([each.colors for each in self.features])) / np.bincount(chain)[:, None]
        return tracks, colors[points].astype(np.uint8)


def feature_pixel(task: Task, keyframes: Keyframes) -> float:
    """The size of the pixels in which features are found, in the source's."""
    return keyframes.width / _feature_size(task)[0]


def find_matches(task: Task, keyframes: Keyframes) -> Matches:
    """Trails link each keyframe with the next few; descriptors link across wider steps, and where trails are lost."""
    folder, size, frames = task.job.folder("frames"), (keyframes.width, keyframes.height), keyframes.indices
    trails, reduced = arrays.load(folder / TRAILS, Trails), _feature_size(task)
    described = _worth_describing(trails, frames)

    def features_of(view: int) -> tuple[Features, np.ndarray]:
        image, corners = read_image(image_path(folder, frames[view])), trails.pixel[trails.rows(frames[view])]
        image, count = resized(image, reduced), task.recipe.geometry.features * (view in described)
        return detect(image, read_mask(folder, frames[view], reduced), count, corners, size), image[..., 1].copy()

    features, ages, pinner, scale = [], [], Pinner(), np.divide(size, reduced)
    found = in_parallel(features_of, range(len(frames)), task.begin("Finding features", 0, 0.4))
    for frame, (each, grey) in zip(frames, found, strict=True):
        corners = each.pixels[len(each.descriptors) :]
        pinned, age = pinner.advance(grey, trails.trail[trails.rows(frame)], corners / scale)
        corners[:] = pinned * scale
        features.append(each)
        ages.append(age)

    def follow(pair: Pair) -> np.ndarray:
        """Where few pins hold, as through blur, trails that have slid are better than none."""
        first, second = pair
        rows = trails.shared(frames[first], frames[second]) - [trails.rows(frames[view]).start for view in pair]
        is_pinned = ages[second][rows[:, 1]] >= second - first
        rows = rows[is_pinned] if is_pinned.sum() >= 4 * FEWEST else rows
        rows += [len(features[view].descriptors) for view in pair]
        return rows[features[first].is_usable[rows[:, 0]] & features[second].is_usable[rows[:, 1]]]

    followed = {pair: follow(pair) for pair in _neighbours(range(len(frames)), _TRAIL_STEPS)}
    matches = Matches(features, {}, size, feature_pixel(task, keyframes))
    on_progress = task.begin("Matching keyframes", 0.4, 0.7)
    return replace(matches, links=matches.verified(_neighbours(described, _STEPS), on_progress, followed))


def _feature_size(task: Task) -> Size:
    return within(tuple(task.job.facts()["training_size"]), task.recipe.geometry.pixels)


def _worth_describing(trails: Trails, frames: list[int]) -> list[int]:
    """The first and last keyframes, and each one beyond which trails cannot be relied on."""
    described = [0]
    for view in range(1, len(frames) - 1):
        source = frames[described[-1]]
        started = max(len(trails.trail[trails.rows(source)]), _PLENTY)
        is_thinning = len(trails.shared(source, frames[view + 1])) < _CARRIED * started
        if is_thinning or frames[view + 1] - frames[view - 1] <= 2 * _LONG_STEP:
            described.append(view)
    return [*described, len(frames) - 1]


def _neighbours(views: Sequence[int], steps: Sequence[int]) -> list[Pair]:
    return [pair for step in steps for pair in zip(views, views[step:], strict=False)]
