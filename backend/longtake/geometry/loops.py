"""Links between keyframes far apart in time: they close loops, and join what a cut or a jump has broken.

Corridors and tiles repeat, so matching features are not enough. A link must also agree with the path walked
between its ends or, where there is none, with the other links across the same break.
"""

from collections import defaultdict

import numpy as np
from scipy.spatial.transform import Rotation

from longtake.geometry.edges import Edge, Edges
from longtake.geometry.matches import Pair
from longtake.geometry.start import Start

_APART = 12  # keyframes; nearer ones are joined through their neighbours
_AT_ONCE = 256  # keyframes that are compared with all, so that memory does not go with the square
_ALIKE = 0.08  # the least likeness worth matching
_TURN_SLACK, _TURN_DRIFT = np.radians(4), 0.05  # the second is a share of all the turning on the way
_PLACE_SLACK, _PLACE_DRIFT = 0.05, 0.08  # shares of the scene's depth, and of the distance walked
_GUESSED = 0.3  # the doubt in a link's own length
_CONVINCING = 60  # matches, over all the links that agree on how two fragments lie


def candidates(views: np.ndarray, signatures: np.ndarray, fragment: np.ndarray) -> list[Pair]:
    """For each of the `views`, the most alike of the distant ones in its fragment, and the two most alike in others."""
    pairs = set()
    for first in range(0, len(views), _AT_ONCE):
        some, likeness = views[first : first + _AT_ONCE], signatures[first : first + _AT_ONCE] @ signatures.T
        is_same, is_distant = fragment[views] == fragment[some, None], np.abs(views - some[:, None]) >= _APART
        for is_eligible, count, least in ((is_same & is_distant, 1, _ALIKE), (~is_same, 2, -1.0)):
            for view, scores in zip(some.tolist(), np.where(is_eligible, likeness, -np.inf), strict=True):
                best = np.argsort(-scores)[:count]
                pairs |= {(min(view, other), max(view, other)) for other in views[best[scores[best] > least]].tolist()}
    return sorted(pairs)


def credible(found: Edges, start: Start) -> Edges:
    fragment, turned = start.fragment, start.turned
    rotations = Rotation.from_matrix(start.world_from_camera[:, :3, :3])
    accepted, across = [], defaultdict(list)
    for (first, second), edge in found.items():
        own = Rotation.from_matrix(edge.second_from_first.rotation.matrix())
        surprise = rotations[second] * own * rotations[first].inv()  # takes the first's world to the second's
        if fragment[first] != fragment[second]:
            ends = sorted([fragment[first], fragment[second]])
            across[tuple(ends)].append(((first, second), surprise if ends[0] == fragment[first] else surprise.inv()))
            continue
        turn_slack = _TURN_SLACK + _TURN_DRIFT * (turned[second] - turned[first])
        if surprise.magnitude() < turn_slack and _arrives(start, first, second, edge):
            accepted.append((first, second))
    for votes in across.values():
        turns = Rotation.concatenate([turn for _, turn in votes])
        agree = np.array([(turn.inv() * turns).magnitude() < 2 * _TURN_SLACK for _, turn in votes])
        support = agree @ [len(found[pair].features) for pair, _ in votes]
        if support.max() >= _CONVINCING:
            accepted += [pair for (pair, _), agrees in zip(votes, agree[support.argmax()], strict=True) if agrees]
    return {pair: found[pair] for pair in accepted}


def _arrives(start: Start, first: int, second: int, edge: Edge) -> bool:
    """Whether the path between a link's ends leads where the link does, as it is or with its scale evened out.

    Both ends see the same things, so their depths show how far the scale has drifted on the way.
    """
    between = first + np.flatnonzero(start.fragment[first : second + 1] == start.fragment[first])
    poses, depths = start.world_from_camera[between], start.depth[[first, second]]
    baselines = depths / np.median(edge.depths, axis=0)  # in the scale at each end
    heading, steps = -poses[-1, :3, :3] @ edge.second_from_first.translation, np.diff(poses[:, :3, 3], axis=0)
    evened = steps * np.geomspace(1, baselines[0] / baselines[1], len(steps))[:, None]
    for path, baseline in ((steps, baselines.mean()), (evened, baselines[0])):
        slack = _PLACE_SLACK * depths.mean() + _PLACE_DRIFT * np.linalg.norm(path, axis=1).sum()
        if np.linalg.norm(path.sum(0) - baseline * heading) < slack + _GUESSED * baseline:
            return True
    return False
