"""Finding features in a picture, and the same ones in another."""

from dataclasses import dataclass

import cv2
import numpy as np

from longtake.video.images import Size, size_of

_CELLS = 12  # along the long side, to spread features over the picture
_RATIO = 0.8  # a match must be this much nearer than the runner-up


@dataclass(frozen=True)
class Features:
    pixels: np.ndarray  # [F, 2] in the source's pixels
    colors: np.ndarray  # [F, 3] uint8
    descriptors: np.ndarray  # [F, 128] uint8 SIFT


def detect(image: np.ndarray, count: int, source_size: Size) -> Features:
    """Up to `count` features. Every part of the picture gets its strongest before any part gets more."""
    sift = cv2.SIFT.create(3 * count, contrastThreshold=0.008, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None)
    if not found:
        return Features(np.zeros((0, 2)), np.zeros((0, 3), np.uint8), np.zeros((0, 128), np.uint8))
    pixels = np.array([each.pt for each in found]) + 0.5
    strength = np.array([each.response for each in found])
    cell = (pixels * _CELLS // max(image.shape)) @ (1, _CELLS)
    order = np.lexsort((-strength, cell))
    rank_in_cell = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    kept = order[np.argsort(rank_in_cell, kind="stable")[:count]]
    x, y = pixels[kept].astype(int).T
    return Features(pixels[kept] * source_size / size_of(image), image[y, x], descriptors[kept].astype(np.uint8))


def match(first: Features, second: Features) -> np.ndarray:
    """[M, 2] indices of features that are each other's nearest, and clearly so."""
    if min(len(first.pixels), len(second.pixels)) < 2:
        return np.zeros((0, 2), np.uint32)
    similarity = _root_sift(first) @ _root_sift(second).T  # 1 - distance ** 2 / 2
    rows, nearest = np.arange(len(similarity)), similarity.argmax(1)
    best = similarity[rows, nearest]
    mutual = best == similarity.max(0)[nearest]
    similarity[rows, nearest] = 0
    clear = 1 - best < _RATIO**2 * (1 - similarity.max(1))
    return np.column_stack([rows, nearest])[mutual & clear].astype(np.uint32)


def _root_sift(features: Features) -> np.ndarray:
    descriptors = features.descriptors.astype(np.float32)
    return np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))
