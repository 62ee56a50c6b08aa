"""Recognising places: which keyframes look alike, by VLAD on a vocabulary learnt from the footage itself."""

import numpy as np

from longtake.geometry.features import Features, root_sift
from longtake.parallel import parallel_map

_WORDS = 48
_SAMPLES = 20_000  # descriptors that the vocabulary is learnt from
_ROUNDS = 8


def signatures(features: list[Features]) -> tuple[np.ndarray, np.ndarray]:
    """The [D] keyframes that have descriptors, and [D, S] unit vectors whose products say how alike they look."""
    views = np.flatnonzero([len(each.descriptors) for each in features])
    if not len(views):
        return views, np.zeros((0, 0))
    stride = max(sum(len(each.descriptors) for each in features) // _SAMPLES, 1)
    samples = root_sift(np.concatenate([each.descriptors[::stride] for each in features]))
    words = np.random.default_rng(0).permutation(samples)[:_WORDS]
    for _ in range(_ROUNDS):
        words = _unit(_membership(samples, words) @ samples)
    described = [features[view].descriptors for view in views]
    found = np.array(parallel_map(lambda each: _signature(root_sift(each), words), described))
    return views, _unit(found - found.mean(0))  # what every picture has tells nothing


def _signature(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    membership = _membership(descriptors, words)
    return _unit(membership @ descriptors - membership.sum(1, keepdims=True) * words).ravel()


def _membership(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """[words, D] ones where a word is a descriptor's nearest."""
    return np.eye(len(words), dtype=np.float32)[(descriptors @ words.T).argmax(1)].T


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9))
