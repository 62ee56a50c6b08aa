"""Finding features in a picture, and the same ones in another."""

from dataclasses import dataclass

import cv2
import numpy as np

from longtake.geometry.groups import ranks
from longtake.video.images import Size, size_of

_CELLS = 12  # along the long side, to spread features over the picture
_RATIO = 0.8  # a match must be this much nearer than the runner-up


@dataclass(frozen=True)
class Features:
    """A keyframe's D described features, then the corners of its trails."""

    pixels: np.ndarray  # [F, 2] in the source's pixels
    colors: np.ndarray  # [F, 3] uint8
    is_usable: np.ndarray  # [F] bool: not masked out
    descriptors: np.ndarray  # [D, 128] uint8 SIFT


def detect(image: np.ndarray, mask: np.ndarray | None, count: int, corners: np.ndarray, source_size: Size) -> Features:
    """Up to `count` features. Every part of the picture gets its strongest before any part gets more."""
    pixels, descriptors, scale = corners, np.zeros((0, 128), np.uint8), np.divide(source_size, size_of(image))
    if count:
        sift = cv2.SIFT.create(2 * count, contrastThreshold=0.008, enable_precise_upscale=True)
        found, described = sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask)
        if found:
            places, strength = np.add(cv2.KeyPoint.convert(found), 0.5), np.array([each.response for each in found])
            cell = (places * _CELLS // max(image.shape)) @ (1, _CELLS)
            kept = np.lexsort((-strength, ranks(cell, -strength)))[:count]
            pixels, descriptors = np.concatenate([places[kept] * scale, corners]), described[kept].astype(np.uint8)
    x, y = (pixels / scale).astype(int).clip(0, np.subtract(size_of(image), 1)).T
    return Features(pixels.astype(float), image[y, x], x >= 0 if mask is None else mask[y, x] > 0, descriptors)


def match(first: Features, second: Features) -> np.ndarray:
    """[M, 2] indices of features that are each other's nearest, and clearly so."""
    if min(len(first.descriptors), len(second.descriptors)) < 2:
        return np.zeros((0, 2), int)
    similarity = root_sift(first.descriptors) @ root_sift(second.descriptors).T  # 1 - distance ** 2 / 2
    rows, nearest = np.arange(len(similarity)), similarity.argmax(1)
    best = similarity[rows, nearest]
    mutual = best == similarity.max(0)[nearest]
    similarity[rows, nearest] = 0
    clear = 1 - best < _RATIO**2 * (1 - similarity.max(1))
    return np.column_stack([rows, nearest])[mutual & clear]


def root_sift(descriptors: np.ndarray) -> np.ndarray:
    """[D, 128] of unit length."""
    counts = descriptors.astype(np.float32)
    return np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))
