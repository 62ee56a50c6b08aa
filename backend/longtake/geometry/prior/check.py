"""Do the pictures agree with the prior? Its depth and poses must carry each feature to where it was matched."""

from dataclasses import dataclass

import numpy as np

from longtake.formats.poses import transform
from longtake.geometry.lenses import camera_of
from longtake.geometry.matches import Matches
from longtake.geometry.prior.maps import DepthMap
from longtake.geometry.prior.reading import Prior
from longtake.video.keyframes import Keyframes

_FOCAL_LENGTHS = (0.15, 8.0)  # in long sides: from an action camera to a long zoom
_FEWEST_INLIERS = 30  # for a pair of pictures to testify
_FEWEST_PAIRS = 3  # for a step of the path to be judged
_LONGEST_PAIR = 8  # keyframes; further apart, honest drift would count against the prior
_ALLOWANCE = 0.02  # long sides added to the motion, so that a small miss never counts
_DEPTH_FACTORS = (1, 0.5, 2, 5)  # a step may pass with any: far scenery can be well off in depth on a good path
_OUTRIGHT = 0.5  # the miss, as a share of the motion, from which the prior is wrong rather than rough


@dataclass(frozen=True)
class Verdict:
    objection: str | None = None  # why the prior cannot be used
    checked: float = 0.0  # the share of the path's steps that the pictures could judge
    jitter: float = 0.0  # the median miss between neighbours, in degrees


def features_in_world(prior: Prior, keyframes: Keyframes, view: int, pixels: np.ndarray) -> np.ndarray:
    """[N, 3] where the prior puts [N, 2] pixels of a keyframe."""
    depth, _ = DepthMap.read(prior.maps, keyframes.indices[view]).at(pixels, (keyframes.width, keyframes.height))
    rays = np.column_stack([camera_of(prior.lens).cam_from_img(pixels), np.ones(len(pixels))])
    return transform(prior.world_from_camera[view], rays * depth[:, None])


def judge(prior: Prior, keyframes: Keyframes, matches: Matches) -> Verdict:
    """Each step of the path is judged by the pairs that span it. One bad frame passes, for adjustment to mend."""
    side, focal = max(keyframes.width, keyframes.height), prior.lens.params[0]
    if not np.isfinite(prior.world_from_camera).all():
        return Verdict("its cameras are not finite")
    if not _FOCAL_LENGTHS[0] < focal / side < _FOCAL_LENGTHS[1]:
        return Verdict("its rays fit no lens")
    shares: list[list[float]] = [[] for _ in keyframes.indices[1:]]
    strict, neighbours = [], []
    for (first, second), rows in matches.links.items():
        if second - first > _LONGEST_PAIR or len(rows) < _FEWEST_INLIERS:
            continue
        here, there = matches.pixels((first, second), rows)
        misses = np.nan_to_num(np.linalg.norm(_carried(prior, keyframes, first, second, here) - there, axis=2), nan=1e9)
        motion = np.median(np.linalg.norm(here - there, axis=1)) + _ALLOWANCE * side
        strict.append(np.median(misses[0]) / motion)
        neighbours += [np.median(misses[0])] * (second == first + 1)
        for step in range(first, second):
            shares[step].append(np.median(misses.min(0)) / motion)

    judged = {step: np.median(each) for step, each in enumerate(shares) if len(each) >= min(_FEWEST_PAIRS, len(shares))}
    if wrong := {keyframes.indices[step] for step, share in judged.items() if share > _OUTRIGHT}:
        return Verdict(f"the pictures contradict its motion ({keyframes.time_spans(wrong)})")
    if np.median(strict or [0]) > _OUTRIGHT:
        return Verdict("the pictures contradict its depth")
    return Verdict(None, len(judged) / len(shares), float(np.degrees(np.median(neighbours or [0]) / focal)))


def _carried(prior: Prior, keyframes: Keyframes, first: int, second: int, pixels: np.ndarray) -> np.ndarray:
    """[factors, N, 2] where the second view sees the first's pixels, at each multiple of their depth."""
    centre = prior.world_from_camera[first, :3, 3]
    points = centre + np.multiply.outer(_DEPTH_FACTORS, features_in_world(prior, keyframes, first, pixels) - centre)
    seen = transform(np.linalg.inv(prior.world_from_camera[second]), points.reshape(-1, 3))
    return camera_of(prior.lens).img_from_cam(seen).reshape(len(_DEPTH_FACTORS), -1, 2)
