"""Adam, touching each number once."""

import numpy as np
from numba import prange

from longtake.splats.gaussians import HARMONICS, LOG_SCALE, VIEW_DEPENDENT
from longtake.splats.kernels.cpu.compile import threaded
from longtake.splats.kernels.moments import adam, unbiasing


@threaded
def step(
    betas: tuple[np.float32, np.float32],
    table: np.ndarray,
    momentum: np.ndarray,
    variance: np.ndarray,
    visits: np.ndarray,
    reach: np.ndarray,
    rows: np.ndarray,
    active: np.ndarray,
    gradient: np.ndarray,
    rates: np.ndarray,
) -> None:
    chosen = np.flatnonzero(active)
    for position in prange(len(chosen)):
        source = chosen[position]
        i = rows[source]
        visits[i] += 1
        first, second = unbiasing(visits[i], betas)
        unbias = np.float32(first), np.float32(second)
        for column in range(VIEW_DEPENDENT):
            moments = momentum[i, column], variance[i, column]
            m, v, direction, normaliser = adam(*moments, gradient[source, column], betas, unbias)
            momentum[i, column], variance[i, column] = m, v
            table[i, column] -= rates[column] * (reach[i] if column < LOG_SCALE else np.float32(1)) * direction
            if column >= HARMONICS:
                for higher in range(column + 3, gradient.shape[1], 3):
                    table[i, higher] -= rates[higher] * normaliser * gradient[source, higher]
