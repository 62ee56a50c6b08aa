"""Adam, touching each number once."""

import numpy as np
from numba import prange

from longtake.splats.gaussians import LOG_SCALE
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
        unbias = np.float32(unbiasing(visits[i], betas))
        of_mean = unbias * reach[i]
        for column in range(gradient.shape[1]):
            m, v, direction = adam(momentum[i, column], variance[i, column], gradient[source, column], betas)
            momentum[i, column], variance[i, column] = m, v
            table[i, column] -= rates[column] * (of_mean if column < LOG_SCALE else unbias) * direction
