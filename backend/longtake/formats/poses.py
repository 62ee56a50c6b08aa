"""Rigid poses as 4x4 matrices. `b_from_a` takes points in frame a to frame b; cameras have OpenCV's axes."""

import numpy as np


def transform(b_from_a: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply one matrix to [N, 3] points, or N matrices to one point each."""
    return np.einsum("...ij,...j->...i", b_from_a[..., :3, :3], points) + b_from_a[..., :3, 3]


def is_rigid(poses: np.ndarray) -> bool:
    """Whether [N, 4, 4] matrices only turn and move, give or take rounding."""
    turns = poses[:, :3, :3]
    is_orthonormal = np.allclose(turns @ turns.swapaxes(1, 2), np.eye(3), atol=1e-3)
    return is_orthonormal and np.allclose(poses[:, 3], (0, 0, 0, 1), atol=1e-3) and np.linalg.det(turns).min() > 0


def sensitivities(seen: np.ndarray) -> np.ndarray:
    """[..., 2, 9] how x / z and y / z of [..., 3] points in a camera's frame follow a small change.

    It is a turn of the points (3), a step of the points (3), a relative zoom (1) and a shift of the picture (2).
    """
    inverse = 1 / seen[..., 2]
    x, y, zero, one = seen[..., 0] * inverse, seen[..., 1] * inverse, np.zeros_like(inverse), np.ones_like(inverse)
    rows = [
        [-x * y, 1 + x * x, -y, inverse, zero, -x * inverse, x, one, zero],
        [-1 - y * y, x * y, x, zero, inverse, -y * inverse, y, zero, one],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def quaternion_track(poses: np.ndarray) -> np.ndarray:
    """The rotations of [N, 4, 4] poses as [N, 4] (w, x, y, z), each with the sign nearest its predecessor."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = poses[:, :3, :3].transpose(1, 2, 0)
    # Each row is the quaternion times four times one of its components; the largest is the most exact.
    multiples = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    ).transpose(2, 0, 1)  # [N, 4, 4]
    quaternions = multiples[np.arange(len(poses)), multiples.diagonal(axis1=1, axis2=2).argmax(1)]
    quaternions /= np.linalg.norm(quaternions, axis=1, keepdims=True)
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]
    return quaternions
