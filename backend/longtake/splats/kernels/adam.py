"""Adam, touching each number once."""

from math import exp, log

import numpy as np
from numba import prange

from longtake.splats.adam import BETA_1, BETA_2, EPSILON
from longtake.splats.gaussians import LOG_SCALE
from longtake.splats.kernels.compile import threaded

_GAIN_1, _GAIN_2, _EPSILON = np.float32(1 - BETA_1), np.float32(1 - BETA_2), np.float32(EPSILON)


@threaded
def step(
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
        unbias = np.float32(np.sqrt(1 - exp(log(BETA_2) * visits[i])) / (1 - exp(log(BETA_1) * visits[i])))
        of_mean = unbias * reach[i]
        for column in range(gradient.shape[1]):
            g = gradient[source, column]
            m = momentum[i, column] + _GAIN_1 * (g - momentum[i, column])
            v = variance[i, column] + _GAIN_2 * (g * g - variance[i, column])
            momentum[i, column], variance[i, column] = m, v
            rate = rates[column] * (of_mean if column < LOG_SCALE else unbias)
            table[i, column] -= rate * m / (np.sqrt(v) + _EPSILON)
