"""Do the pictures agree with the prior? Its depth and poses must carry each feature to where it was matched."""

from dataclasses import dataclass

import numpy as np

from longtake.formats.poses import transform
from longtake.geometry.colmap import camera_of
from longtake.geometry.matches import Matches
from longtake.geometry.prior.maps import DepthMap
from longtake.geometry.prior.reading import Prior
from longtake.video.keyframes import Keyframes

_FOCAL_LENGTHS = (0.15, 8.0)  # in long sides: from an action camera to a long zoom
_FEWEST_INLIERS = 30  # for a pair of pictures to testify
_FEWEST_PAIRS = 3  # for a step of the path to be judged
_LONGEST_PAIR = 8  # keyframes; further apart, honest drift would count against the prior
_ALLOWANCE = 0.02  # long sides added to the motion, so that a small miss never counts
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
    camera, camera_from_world = camera_of(prior.lens), np.linalg.inv(prior.world_from_camera)
    shares: list[list[float]] = [[] for _ in keyframes.indices[1:]]
    neighbours = []
    for (first, second), verified in matches.graph.items():
        if second - first > _LONGEST_PAIR or len(verified.inlier_matches) < _FEWEST_INLIERS:
            continue
        here, there = (
            matches.features[view].pixels[rows]
            for view, rows in zip((first, second), verified.inlier_matches.T, strict=True)
        )
        carried = transform(camera_from_world[second], features_in_world(prior, keyframes, first, here))
        miss = np.median(np.nan_to_num(np.linalg.norm(camera.img_from_cam(carried) - there, axis=1), nan=10 * side))
        motion = np.median(np.linalg.norm(here - there, axis=1))
        for step in range(first, second):
            shares[step].append(miss / (motion + _ALLOWANCE * side))
        neighbours += [miss] * (second == first + 1)

    judged = {step: np.median(each) for step, each in enumerate(shares) if len(each) >= min(_FEWEST_PAIRS, len(shares))}
    wrong = {keyframes.indices[step] for step, share in judged.items() if share > _OUTRIGHT}
    objection = f"the pictures contradict its motion ({keyframes.time_spans(wrong)})" if wrong else None
    return Verdict(objection, len(judged) / len(shares), float(np.degrees(np.median(neighbours or [0]) / focal)))
