"""Adam on some rows of the table. Each row counts its own steps, so one that is seldom seen keeps its pace."""

import numpy as np
import torch
from torch import Tensor

from longtake.splats.gaussians import LOG_SCALE
from longtake.splats.population import Population

BETAS, EPSILON = (0.8, 0.97), 1e-15  # a short memory, since the scene changes fast


def adam_step(population: Population, rows: Tensor, active: Tensor, gradient: Tensor, rates: Tensor) -> None:
    """Step those of `rows` [R] that are `active` [R], in the first columns, as many as `gradient` [R, C] has.

    `rates` [C] are per column; those of the means are multiplied by each row's reach.
    """
    if gradient.device.type != "cpu":
        reference_step(population, rows, active, gradient, rates)
        return
    from longtake.splats.kernels.cpu.adam import step

    p = population
    tensors = (p.table, p.momentum, p.variance, p.visits, p.reach, rows, active, gradient, rates)
    step((np.float32(BETAS[0]), np.float32(BETAS[1])), *(tensor.contiguous().numpy() for tensor in tensors))


def reference_step(population: Population, rows: Tensor, active: Tensor, gradient: Tensor, rates: Tensor) -> None:
    p, columns = population, gradient.shape[1]
    table, momenta, variances = p.table[:, :columns], p.momentum[:, :columns], p.variance[:, :columns]
    weight = active.to(gradient)[:, None]  # masking by weight spares the GPU a wait for the count of rows

    visits = p.visits.index_add_(0, rows, weight[:, 0])[rows].clamp_min(1)[:, None]
    momentum = momenta.index_select(0, rows).lerp_(gradient, weight * (1 - BETAS[0]))
    variance = variances.index_select(0, rows).lerp_(gradient.square(), weight * (1 - BETAS[1]))
    momenta.index_copy_(0, rows, momentum)
    variances.index_copy_(0, rows, variance)

    unbias = weight * torch.sqrt(1 - BETAS[1] ** visits) / (1 - BETAS[0] ** visits)
    steps = momentum.div_(variance.sqrt_().add_(EPSILON)).mul_(unbias)
    steps[:, :LOG_SCALE] *= p.reach[rows, None]
    table.index_copy_(0, rows, table.index_select(0, rows).addcmul_(steps, rates, value=-1))
