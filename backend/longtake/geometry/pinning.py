"""Pinning trails to the spots where they began.

Followed from frame to frame, a corner slides a little at every step, and the slides do not average out. So at each
keyframe its patch is aligned again, under an affine warp, with the patch that it had at first.
"""

import cv2
import numpy as np

_RADIUS = 6  # pixels
_SIDE = 2 * _RADIUS + 1
_PLACES = np.insert(np.indices((_SIDE, _SIDE), np.float32)[::-1].reshape(2, -1) - _RADIUS, 2, 1, axis=0)  # [3, K]
_ROUNDS = 5
_ALIKE = 0.9  # the correlation below which a patch shows something else
_FURTHEST = 2.0  # pixels that a pin may move from its trail between two keyframes
_DAMPING = np.diag(np.array([0.3, 0.3, 1e-3] * 2, np.float32))  # of the changes of shape that a patch cannot see

_PIN = np.dtype(
    [
        ("trail", int),
        ("age", int),  # in keyframes
        ("patch", np.float32, _SIDE**2),  # as first seen, with zero mean and unit length
        ("solver", np.float32, (6, _SIDE**2)),  # from a patch's errors to the warp that made them
        ("warp", np.float32, (2, 3)),  # from the patch to the picture, measured from the trail's corner
    ]
)


class Pinner:
    def __init__(self) -> None:
        self._pins = np.zeros(0, _PIN)

    def advance(self, grey: np.ndarray, trails: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next keyframe's [C, 2] corners put right, and [C] for how many keyframes each has been pinned."""
        image, corners = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.6), (corners - 0.5).astype(np.float32)
        _, old, rows = np.intersect1d(self._pins["trail"], trails, assume_unique=True, return_indices=True)
        pins, is_held = self._pins[old], np.zeros(len(trails), bool)
        is_held[rows] = _align(image, corners[rows], pins)
        self._pins = np.zeros(len(trails), _PIN)
        self._pins[is_held], self._pins[~is_held] = pins[is_held[rows]], _new_pins(image, corners[~is_held])
        self._pins["trail"] = trails
        self._pins["age"] += is_held
        return corners + self._pins["warp"][..., 2] + 0.5, self._pins["age"].copy()


def _align(image: np.ndarray, corners: np.ndarray, pins: np.ndarray) -> np.ndarray:
    """Update the pins' warps by inverse-compositional Lucas-Kanade, and say [N] which have held."""
    warp, before = pins["warp"], pins["warp"][..., 2].copy()
    for _ in range(_ROUNDS):
        patches = _patches(image, corners, warp)
        warp -= warp[..., :2] @ (pins["solver"] @ (patches - pins["patch"])[..., None]).reshape(-1, 2, 3)
    return ((patches * pins["patch"]).sum(1) > _ALIKE) & (np.linalg.norm(warp[..., 2] - before, axis=1) < _FURTHEST)


def _new_pins(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    pins = np.zeros(len(corners), _PIN)
    pins["warp"] = np.eye(2, 3)
    patches = pins["patch"] = _patches(image, corners, pins["warp"])
    slopes = np.stack(np.gradient(patches.reshape(-1, _SIDE, _SIDE), axis=(2, 1)), axis=1)
    terms = (slopes.reshape(-1, 2, 1, _SIDE**2) * _PLACES).reshape(-1, 6, _SIDE**2)
    terms -= terms.mean(2, keepdims=True) + terms @ patches[..., None] * patches[:, None]  # blind to exposure
    pins["solver"] = np.linalg.inv(terms @ terms.swapaxes(1, 2) + _DAMPING) @ terms
    return pins


def _patches(image: np.ndarray, corners: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """[N, K] with zero mean and unit length."""
    if not len(corners):
        return np.zeros((0, _SIDE**2), np.float32)
    x, y = (warp @ _PLACES + corners[..., None]).swapaxes(0, 1)
    patches = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    patches -= patches.mean(1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + np.float32(1e-6))
