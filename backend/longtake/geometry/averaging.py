"""Robust linear least squares on graphs: many small, local measurements into one set of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import spsolve

from longtake.parallel import concurrently

_ROUNDS = 6
_AT_ONCE = 6  # batches


@dataclass(frozen=True)
class Readings:
    """[N] measurements of items that several observers have measured."""

    observer: np.ndarray
    item: np.ndarray  # from 0 up
    values: np.ndarray
    noise: np.ndarray

    def about_means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return values - (np.bincount(self.item, weights * values) / np.bincount(self.item, weights))[self.item]


def offsets(batches: Sequence[Readings], prior: np.ndarray, pull: float) -> np.ndarray:
    """What each observer adds to whatever it measures. Batches have items of their own.

    `prior` is a guess for each observer, which counts as a measurement of noise `pull ** -0.5`.
    """
    count, weights = len(prior), [each.noise.astype(float) ** -2 for each in batches]
    found = prior

    def equations(scale: float, batch: int) -> tuple[csr_array, np.ndarray]:
        """Given a `scale`, the readings that the last answer missed by much more count for less."""
        each, own = batches[batch], weights[batch]
        if scale:
            own[:] = 1 / (each.noise**2 + (each.about_means(each.values - found[each.observer], own) / scale) ** 2)
        table = csr_array((own, (each.item, each.observer)), (each.item.max() + 1, count))
        normal = diags_array(table.sum(0)) - table.T @ diags_array(1 / table.sum(1)) @ table
        return normal, np.bincount(each.observer, own * each.about_means(each.values, own), count)

    for scale in (0.0, *np.geomspace(16, 2, _ROUNDS)[:-1]):
        normal, target = pull * eye_array(count), pull * prior
        for more, further in concurrently(partial(equations, scale), range(len(batches)), _AT_ONCE):
            normal, target = normal + more, target + further
        found = spsolve(normal.tocsc(), target)
    return found


def places(pairs: np.ndarray, steps: np.ndarray, noise: np.ndarray, count: int) -> np.ndarray:
    """[count, 3] positions that the [E, 3] `steps` from each pair's first to its second describe."""
    rows = np.arange(len(pairs)).repeat(2)
    incidence = csr_array((np.tile([-1.0, 1.0], len(pairs)), (rows, pairs.ravel())), (len(pairs), count))
    weights = noise**-2.0
    for scale in np.geomspace(16, 1, _ROUNDS):
        weighted = incidence.T @ diags_array(weights)
        found = spsolve(
            (weighted @ incidence + 1e-12 * np.median(weights) * eye_array(count)).tocsc(), weighted @ steps
        )
        weights = 1 / (noise**2 + ((incidence @ found - steps) ** 2).sum(1) / scale**2)
    return found
