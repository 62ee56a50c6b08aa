"""Clone, split and prune. Opacities are never reset, and what is pruned is always replaced."""

from math import log, sqrt

import torch
from torch import Tensor

from longtake.formats.ply import LARGEST
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population

_FAINT = 0.01  # the opacity below which a Gaussian is pruned
_DOUBT = 3.0  # views without pull that are added to the mean, so that the error of one view is not enough
_CLONE_BELOW = 0.05  # the largest scale, in median seed spacings, up to which it is cloned rather than split
_MOST_GROWTH = 0.7  # in one round, as a share of the population
_SPLIT_OFFSET = 0.8  # in standard deviations along the longest axis
_SPLIT_OPACITY = 0.85  # of the parent's


def is_healthy(gaussians: Gaussians) -> Tensor:
    return (gaussians.opacity_logits.sigmoid() >= _FAINT) & (gaussians.table.sum(1).abs() < LARGEST)


def densify(population: Population, target: int, spacing: float, least_pull: float) -> None:
    """Prune, then divide the Gaussians under most strain: one for each pruned, and more toward `target`.

    Sizes are judged against `spacing`, the seeds' median distance apart. A scene's extent would not do: on a
    long walk it grows without any detail growing with it.
    """
    survivors = is_healthy(population.gaussians).nonzero().squeeze(1)
    if not len(survivors):
        return  # nothing to replace them from; the report names the collapse
    strain = (population.pull / (population.views + _DOUBT))[survivors]
    growth = min(int((strain > least_pull).sum()), target - len(population), int(_MOST_GROWTH * len(population)))
    births = len(population) - len(survivors) + max(growth, 0)

    first_child = len(survivors)
    while births:  # more than one round only if most were pruned
        parents = strain.topk(min(births, len(strain))).indices
        population.select(torch.cat([survivors, survivors[parents]]))
        _divide(population, parents, torch.arange(first_child, len(population), device=parents.device), spacing)
        births, first_child = births - len(parents), len(population)
        survivors, strain = torch.arange(first_child, device=parents.device), torch.cat([strain, strain[parents]])
    population.pull.zero_()
    population.views.zero_()


def _divide(population: Population, parents: Tensor, children: Tensor, spacing: float) -> None:
    """Turn each parent and its copy into two Gaussians that together look as the parent did."""
    halves = Gaussians(population.table[parents])
    log_longest, longest = halves.log_scales.max(1, keepdim=True)
    is_split = log_longest > log(_CLONE_BELOW * spacing)  # [P, 1]
    offsets = halves.axes().take_along_dim(longest[:, None], dim=2).squeeze(2)
    offsets *= torch.where(is_split, _SPLIT_OFFSET, 0.2)  # clones part just enough to learn apart

    # A split pair keeps the parent's spread along its longest axis; a cloned pair keeps its opacity.
    shrink = torch.full_like(halves.log_scales, log(0.9)).scatter_(1, longest, log(sqrt(1 - _SPLIT_OFFSET**2)))
    halves.log_scales.add_(shrink * is_split)
    opacities = halves.opacity_logits.sigmoid()
    opacities = torch.where(is_split[:, 0], _SPLIT_OPACITY * opacities, 1 - (1 - opacities).sqrt())
    halves.opacity_logits.copy_(opacities.clamp_min(1.5 * _FAINT).logit(1e-4))

    for rows, step in ((parents, offsets), (children, -2 * offsets)):
        halves.means.add_(step)
        population.table[rows] = halves.table
        for memory in (population.momentum, population.variance, population.visits):
            memory[rows] = 0
