"""Adam on some rows of the table. Each row counts its own steps, so one that is seldom seen keeps its pace.

View-dependent harmonics, three quarters of the table, keep no moments. Their gradients are multiples of the base
colour's, so they share its variance, and go without momentum.
"""

import numpy as np
import torch
from torch import Tensor

from longtake.splats.gaussians import HARMONICS, LOG_SCALE, VIEW_DEPENDENT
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
    p, weight = (
        population,
        active.to(gradient)[:, None],
    )  # masking by weight spares the GPU a wait for the count of rows
    table, base, higher = p.table[:, : gradient.shape[1]], gradient[:, :VIEW_DEPENDENT], gradient[:, VIEW_DEPENDENT:]

    visits = p.visits.index_add_(0, rows, weight[:, 0])[rows].clamp_min(1)[:, None]
    momentum = p.momentum.index_select(0, rows).lerp_(base, weight * (1 - BETAS[0]))
    variance = p.variance.index_select(0, rows).lerp_(base.square(), weight * (1 - BETAS[1]))
    p.momentum.index_copy_(0, rows, momentum)
    p.variance.index_copy_(0, rows, variance)

    normaliser = weight * torch.sqrt(1 - BETAS[1] ** visits) / (variance.sqrt() + EPSILON)
    of_higher = higher * normaliser[:, HARMONICS:].repeat(1, higher.shape[1] // 3)
    steps = torch.cat([momentum * normaliser / (1 - BETAS[0] ** visits), of_higher], 1)
    steps[:, :LOG_SCALE] *= p.reach[rows, None]
    table.index_copy_(0, rows, table.index_select(0, rows).addcmul_(steps, rates, value=-1))
