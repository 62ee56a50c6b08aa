"""Moving splats as a whole: their shapes and view-dependent colours must turn with their centres."""

from collections.abc import Callable, Iterator
from math import log

import numpy as np

from longtake.formats import harmonics
from longtake.formats.poses import quaternion_track
from longtake.formats.splats import Splats
from longtake.job.errors import InputError


def even_scale(new_from_old: np.ndarray) -> float:
    """That of a [4, 4] matrix that splats can follow."""
    scale = np.cbrt(np.linalg.det(new_from_old[:3, :3]))
    if scale <= 0 or not np.allclose(new_from_old[:3, :3].T @ new_from_old[:3, :3] / scale**2, np.eye(3), atol=1e-4):
        raise InputError("Splats can be turned, moved and scaled evenly, but not stretched or mirrored.")
    return float(scale)


def transformed(splats: Splats, new_from_old: np.ndarray) -> Splats:
    """`new_from_old` [4, 4] may turn, move and scale evenly."""
    return _mover(new_from_old)(splats)


def moved_chunks(splats: Splats, new_from_old: np.ndarray) -> Iterator[Splats]:
    """As `transformed`, but with no second copy of them all."""
    return map(_mover(new_from_old), splats.chunks())


def _mover(new_from_old: np.ndarray) -> Callable[[Splats], Splats]:
    if np.array_equal(new_from_old, np.eye(4)):
        return lambda splats: splats
    scale = even_scale(new_from_old)
    rotation = new_from_old[:3, :3] / scale
    w, x, y, z = quaternion_track(rotation[None])[0]
    times_quaternion = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]], np.float32)
    mixing = _harmonic_rotation(rotation).astype(np.float32)

    def move(splats: Splats) -> Splats:
        count = splats.harmonics.shape[1]
        return Splats(
            splats.means @ new_from_old[:3, :3].T + new_from_old[:3, 3],
            splats.log_scales + log(scale),
            splats.quaternions @ times_quaternion.T,
            splats.opacity_logits,
            np.tensordot(mixing[:count, :count], splats.harmonics, (1, 1)).swapaxes(0, 1),
        )

    return move


def _harmonic_rotation(rotation: np.ndarray) -> np.ndarray:
    """[16, 16] for coefficients. Harmonics are closed under rotation, so a fit at enough directions is exact."""
    directions = np.random.default_rng(0).normal(size=(3, 64))
    directions /= np.linalg.norm(directions, axis=0)
    before, after = (np.array(harmonics.basis(*each)).T for each in (directions, rotation @ directions))
    return np.linalg.lstsq(after, before, rcond=None)[0]
