"""Recognising places: which keyframes look alike, by VLAD on a vocabulary learnt from the footage itself."""

import numpy as np

from longtake.geometry.features import Features, root_sift

_WORDS = 48
_SAMPLES = 20_000  # descriptors that the vocabulary is learnt from
_ROUNDS = 8


def likeness(features: list[Features]) -> np.ndarray:
    """[V, V] up to 1, and minus infinity for a keyframe without descriptors."""
    stride = max(sum(len(each.descriptors) for each in features) // _SAMPLES, 1)
    samples = root_sift(np.concatenate([each.descriptors[::stride] for each in features]))
    words = np.random.default_rng(0).permutation(samples)[:_WORDS]
    is_described = np.array([len(each.descriptors) > 0 for each in features])
    if not is_described.any():
        return np.full((len(features),) * 2, -np.inf)
    for _ in range(_ROUNDS):
        words = _unit(_membership(samples, words) @ samples)
    signatures = np.array([_signature(root_sift(each.descriptors), words) for each in features])
    signatures = _unit(signatures - signatures[is_described].mean(0))  # what every picture has tells nothing
    return np.where(np.outer(is_described, is_described), signatures @ signatures.T, -np.inf)


def _signature(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    membership = _membership(descriptors, words)
    return _unit(membership @ descriptors - membership.sum(1, keepdims=True) * words).ravel()


def _membership(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """[words, D] ones where a word is a descriptor's nearest."""
    return np.eye(len(words), dtype=np.float32)[(descriptors @ words.T).argmax(1)].T


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9))
