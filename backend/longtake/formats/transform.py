"""Moving splats as a whole: their shapes and view-dependent colours must turn with their centres."""

import numpy as np

from longtake.formats import harmonics
from longtake.formats.poses import quaternion_track, transform
from longtake.formats.splats import Splats
from longtake.job.errors import InputError


def transformed(splats: Splats, new_from_old: np.ndarray) -> Splats:
    """`new_from_old` [4, 4] may turn, move and scale evenly."""
    scale = np.cbrt(np.linalg.det(new_from_old[:3, :3]))
    if scale <= 0 or not np.allclose(new_from_old[:3, :3].T @ new_from_old[:3, :3] / scale**2, np.eye(3), atol=1e-4):
        raise InputError("Splats can be turned, moved and scaled evenly, but not stretched or mirrored.")
    rotation = new_from_old[:3, :3] / scale
    w, x, y, z = quaternion_track(rotation[None])[0]
    times_quaternion = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
    count = splats.harmonics.shape[1]
    return Splats(
        transform(new_from_old, splats.means),
        splats.log_scales + np.log(scale),
        splats.quaternions @ times_quaternion.T,
        splats.opacity_logits,
        _harmonic_rotation(rotation)[:count, :count].astype(np.float32) @ splats.harmonics,
    )


def _harmonic_rotation(rotation: np.ndarray) -> np.ndarray:
    """[16, 16] for coefficients. Harmonics are closed under rotation, so a fit at enough directions is exact."""
    directions = np.random.default_rng(0).normal(size=(3, 64))
    directions /= np.linalg.norm(directions, axis=0)
    before, after = (np.array(harmonics.basis(*each)).T for each in (directions, rotation @ directions))
    return np.linalg.lstsq(after, before, rcond=None)[0]
