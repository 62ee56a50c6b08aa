"""Fragments that share no features: across a cut they are separate shots, and otherwise the camera is carried over."""

from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from longtake.formats.cameras import Lens
from longtake.geometry.result import Views
from longtake.geometry.similarity import Similarity
from longtake.geometry.start import Start
from longtake.video.keyframes import Keyframes
from longtake.video.trails import Trails

_BROKEN, _STEADY = 40, 150  # trails: fewer reach the first frame after a cut, and more reach a well-tracked one
_RUN_UP = 4  # keyframes over which the speed at a fragment's end is measured


def find_cuts(start: Start, keyframes: Keyframes, trails: Trails) -> list[int]:
    """The first frames after a cut: the trails all break at once, amid steady tracking or between two fragments."""
    frames, is_posed = keyframes.indices, start.is_posed
    arriving = np.array([len(trails.shared(frame - 1, frame)) for frame in range(len(keyframes.times))])
    is_broken, is_alone = arriving < _BROKEN, np.convolve(arriving < _STEADY, np.ones(5))[2:] == 1
    cuts = []
    for view in np.flatnonzero(is_posed[:-1] & is_posed[1:]):
        breaks = [frame for frame in range(frames[view] + 1, frames[view + 1] + 1) if is_broken[frame]]
        if len(breaks) == 1 and (is_alone[breaks[0]] or start.fragment[view] != start.fragment[view + 1]):
            cuts += breaks
    return cuts


def views_in_shots(start: Start, keyframes: Keyframes, cuts: list[int], trails: Trails, lens: Lens) -> Views:
    """The keyframes of every fragment, each in the world of its shot."""
    is_posed, times = start.is_posed, np.array(keyframes.times)
    frames, fragment, depth = np.array(keyframes.indices)[is_posed], start.fragment[is_posed], start.depth[is_posed]
    poses, shots = start.world_from_camera[is_posed], np.where(fragment == fragment[0], 0, -1)
    takes, turns = np.searchsorted(cuts, frames, side="right"), _apparent_turns(trails, lens)

    def motion(views: np.ndarray) -> np.ndarray:
        """[3, 3] a second, in the camera's frame: its step, its turn, and the turn that the flow suggests."""
        moves = np.linalg.inv(poses[views[:-1]]) @ poses[views[1:]]
        first, last = frames[views[[0, -1]]]
        turned = Rotation.from_matrix(moves[:, :3, :3]).as_rotvec().sum(0) if len(moves) else np.zeros(3)
        totals = [moves[:, :3, 3].sum(0), turned, np.nansum(turns[first + 1 : last + 1], axis=0)]
        return np.array(totals) / max(times[last] - times[first], 1e-9)

    for last, entry in pairwise(range(len(frames))):
        members = fragment == fragment[entry]
        if shots[entry] >= 0:
            continue
        if takes[entry] != takes[last]:
            shots[members] = shots.max() + 1
            continue
        before = motion(
            np.flatnonzero((fragment == fragment[last]) & (takes == takes[last]) & (frames <= frames[last]))[-_RUN_UP:]
        )
        after = motion(np.flatnonzero(members & (takes == takes[entry]))[:_RUN_UP])
        # Both the walk's speed and the scene's depth are likely to be as they were.
        by_depth, by_speed = depth[last] / depth[entry], np.linalg.norm(before[0]) / (np.linalg.norm(after[0]) + 1e-9)
        scale = np.sqrt(by_depth * np.clip(by_speed, by_depth / 3, by_depth * 3))
        after[0] *= scale
        span = slice(frames[last], frames[entry] + 1)
        arrival = poses[last] @ _reckoned(before, after, times[span], turns[span][1:])
        poses[members] = Similarity.fit(poses[[entry]], arrival[None], scale).poses(poses[members])
        shots[members], depth[members] = shots[last], scale * depth[members]
    return Views(frames, np.zeros(len(frames), int), poses, shots, np.ones(len(frames), bool))


def _apparent_turns(trails: Trails, lens: Lens) -> np.ndarray:
    """[F, 3] the turn into each frame that would slide the picture as the flow says; NaN where it cannot tell."""
    x, y = trails.pan.T / lens.params[0]
    return np.column_stack([y, -x, 0 * x])


def _reckoned(before: np.ndarray, after: np.ndarray, times: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """[4, 4] the motion over a gap. It blends those at its ends, and adds any turning beyond them that the flow saw."""
    total, move = np.eye(4), np.eye(4)
    for (begin, end), seen in zip(pairwise(times), turns, strict=True):
        share = np.interp((begin + end) / 2, times[[0, -1]], [0, 1])
        step, turn, expected = (before + share * (after - before)) * (end - begin)
        move[:3, :3], move[:3, 3] = Rotation.from_rotvec(turn + np.nan_to_num(seen - expected)).as_matrix(), step
        total = total @ move
    return total
