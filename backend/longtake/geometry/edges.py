"""What the links say one at a time: a guess of the lens, and each pair's relative pose."""

from dataclasses import dataclass

import numpy as np
import pycolmap

from longtake.formats.cameras import Lens
from longtake.geometry.lenses import camera_of, unit_rays
from longtake.geometry.matches import FEWEST, Links, Matches, Pair
from longtake.job.task import OnProgress
from longtake.parallel import parallel_map

_USUAL_FOCAL = 0.8  # in long sides: a phone's main camera
_FOCALS = np.geomspace(0.25, 4, 141)
_JUDGES = 120  # links that vote on the focal length
_POSE_MATCHES = 120  # a link's relative pose is found from at most this many


def guess_lens(matches: Matches, recorded: float) -> Lens:
    """The focal length that best makes essential matrices of the links, with a slight pull toward the usual one.

    One that the camera `recorded`, in long sides, pulls harder; it is wrong if the pictures were cropped.
    """
    expected, pull = (recorded, 3.0) if recorded else (_USUAL_FOCAL, 0.3)
    focals = _FOCALS * expected / _USUAL_FOCAL
    (width, height), side = matches.size, max(matches.size)
    strong = [pair for pair, rows in matches.links.items() if len(rows) >= 4 * FEWEST and pair[1] > pair[0] + 1]
    judges = strong[:: max(len(strong) // _JUDGES, 1)]
    fundamentals = np.reshape([matches.fundamental(pair, matches.links[pair])[0] for pair in judges], (-1, 1, 3, 3))
    lenses = np.array([[[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]] for focal in side * focals])
    singular = np.linalg.svd(lenses.swapaxes(1, 2) @ fundamentals @ lenses, compute_uv=False)  # [links, focals, 3]
    gaps = 1 - singular[..., 1] / (singular[..., 0] + 1e-30)
    costs = np.log1p((gaps / 0.01) ** 2).sum(0) / max(len(judges), 1) + pull * np.log(focals / expected) ** 2
    return Lens("SIMPLE_RADIAL", width, height, [side * float(focals[costs.argmin()]), width / 2, height / 2, 0.0])


@dataclass(frozen=True)
class Edge:
    """What one link says by itself, in units of its baseline."""

    second_from_first: pycolmap.Rigid3d
    features: np.ndarray  # [M, 2] the matches that lie in front of both cameras
    depths: np.ndarray  # [M, 2] their distances from each
    parallax: np.ndarray  # [M] radians


Edges = dict[Pair, Edge]


def relative_poses(matches: Matches, links: Links, lens: Lens, on_progress: OnProgress) -> Edges:
    camera = camera_of(lens)
    options = pycolmap.RANSACOptions(max_error=matches.pixel, min_num_trials=20, max_num_trials=300, random_seed=0)

    def edge(pair: Pair) -> Edge | None:
        rows = links[pair]
        here, there = matches.pixels(pair, rows)
        some = slice(None, None, -(-len(rows) // _POSE_MATCHES))
        found = pycolmap.estimate_relative_pose(camera, here[some], camera, there[some], options)
        if not found or found["num_inliers"] < max(FEWEST, len(here[some]) / 2):
            return None
        pose = found["cam2_from_cam1"]
        baseline = pose.translation = pose.translation / np.linalg.norm(pose.translation)  # from the second camera
        first, second = unit_rays(camera, here) @ pose.rotation.matrix().T, unit_rays(camera, there)
        cosine = (first * second).sum(1)
        along_first, along_second, sine = first @ baseline, second @ baseline, np.sqrt(np.maximum(1 - cosine**2, 1e-10))
        depths = np.column_stack([cosine * along_second - along_first, along_second - cosine * along_first])
        is_ahead = (depths > 0).all(1)
        if not is_ahead.any():
            return None
        depths /= sine[:, None] ** 2
        return Edge(pose, rows[is_ahead], depths[is_ahead].astype(np.float32), sine[is_ahead].astype(np.float32))

    return {pair: each for pair, each in zip(links, parallel_map(edge, list(links), on_progress), strict=True) if each}
