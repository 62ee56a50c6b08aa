"""Links between keyframes far apart in time: they close loops, and join what a cut or a jump has broken.

Corridors and tiles repeat, so matching features are not enough. A link must also agree with the path walked
between its ends or, where there is none, with the other links across the same break.
"""

from collections import defaultdict

import numpy as np
from scipy.spatial.transform import Rotation

from longtake.geometry.edges import Edges
from longtake.geometry.matches import Pair
from longtake.geometry.start import Start

_APART = 12  # keyframes; nearer ones are joined through their neighbours
_AT_ONCE = 256  # keyframes that are compared with all, so that memory does not go with the square
_ALIKE = 0.08  # the least likeness worth matching
_TURN_SLACK, _TURN_DRIFT = np.radians(4), 0.05  # the second is a share of all the turning on the way
_PLACE_SLACK, _PLACE_DRIFT = 0.05, 0.15  # shares of the scene's depth, and of the distance walked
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
    poses, fragment, walked, turned = start.world_from_camera, start.fragment, start.walked, start.turned
    rotations = Rotation.from_matrix(poses[:, :3, :3])
    accepted, across = [], defaultdict(list)
    for (first, second), edge in found.items():
        own = Rotation.from_matrix(edge.second_from_first.rotation.matrix())
        surprise = rotations[second] * own * rotations[first].inv()  # takes the first's world to the second's
        if fragment[first] != fragment[second]:
            ends = sorted([fragment[first], fragment[second]])
            across[tuple(ends)].append(((first, second), surprise if ends[0] == fragment[first] else surprise.inv()))
            continue
        step = -rotations[second].apply(edge.second_from_first.translation)
        depth = start.depth[[first, second]].mean()
        miss = np.linalg.norm(poses[second, :3, 3] - poses[first, :3, 3] - step * depth / np.median(edge.depths))
        slack = _PLACE_SLACK * depth + _PLACE_DRIFT * (walked[second] - walked[first])
        slack += 0.3 * depth / np.median(edge.depths)  # the link's own length is only guessed
        if miss < slack and surprise.magnitude() < _TURN_SLACK + _TURN_DRIFT * (turned[second] - turned[first]):
            accepted.append((first, second))
    for votes in across.values():
        turns = Rotation.concatenate([turn for _, turn in votes])
        agree = np.array([(turn.inv() * turns).magnitude() < 2 * _TURN_SLACK for _, turn in votes])
        support = agree @ [len(found[pair].features) for pair, _ in votes]
        if support.max() >= _CONVINCING:
            accepted += [pair for (pair, _), agrees in zip(votes, agree[support.argmax()], strict=True) if agrees]
    return {pair: found[pair] for pair in accepted}
