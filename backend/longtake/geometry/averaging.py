"""Robust linear least squares on graphs: many small, local measurements into one set of values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import spsolve

_ROUNDS = 6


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
    """What each observer adds to whatever it measures. Batches have items of their own, and are worked on in turn.

    `prior` is a guess for each observer, which counts as a measurement of noise `pull ** -0.5`.
    """
    count, weights = len(prior), [each.noise.astype(float) ** -2 for each in batches]
    for scale in np.geomspace(16, 2, _ROUNDS):
        normal, target = pull * eye_array(count), pull * prior
        for each, own in zip(batches, weights, strict=True):
            table = csr_array((own, (each.item, each.observer)), (each.item.max() + 1, count))
            normal += diags_array(table.sum(0)) - table.T @ diags_array(1 / table.sum(1)) @ table
            target += np.bincount(each.observer, own * each.about_means(each.values, own), count)
        found = spsolve(normal.tocsc(), target)
        for each, own in zip(batches, weights, strict=True):
            own[:] = 1 / (each.noise**2 + (each.about_means(each.values - found[each.observer], own) / scale) ** 2)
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
