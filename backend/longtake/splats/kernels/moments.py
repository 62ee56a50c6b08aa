"""Adam on one number."""

from longtake.splats.adam import EPSILON
from longtake.splats.kernels.numbers import Real, exp, log, sqrt
from longtake.splats.kernels.projection import Row


def adam(momentum: Real, variance: Real, gradient: Real, betas: Row, unbias: Row) -> tuple:
    """The new moments; the direction to step against; and the factor that normalises a gradient."""
    momentum = gradient + betas[0] * (momentum - gradient)
    variance = gradient * gradient + betas[1] * (variance - gradient * gradient)
    normaliser = unbias[1] / (sqrt(variance) + EPSILON)
    return momentum, variance, unbias[0] * momentum * normaliser, normaliser


def unbiasing(visits: Real, betas: Row) -> Row:
    return 1 / (1 - exp(log(betas[0]) * visits)), sqrt(1 - exp(log(betas[1]) * visits))
