"""Adam on one number."""

from longtake.splats.adam import EPSILON
from longtake.splats.kernels.numbers import Real, exp, log, sqrt
from longtake.splats.kernels.projection import Row


def adam(momentum: Real, variance: Real, gradient: Real, betas: Row) -> tuple:
    """The new moments, and the direction to step against."""
    momentum = gradient + betas[0] * (momentum - gradient)
    variance = gradient * gradient + betas[1] * (variance - gradient * gradient)
    return momentum, variance, momentum / (sqrt(variance) + EPSILON)


def unbiasing(visits: Real, betas: Row) -> Real:
    return sqrt(1 - exp(log(betas[1]) * visits)) / (1 - exp(log(betas[0]) * visits))
