"""Robust linear least squares on graphs: many small, local measurements into one set of values."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import spsolve

_ROUNDS = 6


def offsets(
    observer: np.ndarray, item: np.ndarray, values: np.ndarray, noise: np.ndarray, prior: np.ndarray, pull: float
) -> np.ndarray:
    """What each observer adds to whatever it measures, given [N] `values` of items that several have measured.

    `prior` is a guess for each, which counts as a measurement of noise `pull ** -0.5`.
    """
    weights = noise**-2.0
    for scale in np.geomspace(16, 2, _ROUNDS):
        table, totals = (
            csr_array((weights, (item, observer)), (item.max(initial=0) + 1, len(prior))),
            np.bincount(item, weights),
        )
        means = np.bincount(item, weights * values) / (totals + 1e-30)
        normal = diags_array(table.sum(0) + pull) - table.T @ diags_array(1 / (table.sum(1) + 1e-30)) @ table
        found = spsolve(
            normal.tocsc(), np.bincount(observer, weights * (values - means[item]), len(prior)) + pull * prior
        )
        left = values - found[observer]
        left -= (np.bincount(item, weights * left) / (totals + 1e-30))[item]
        weights = 1 / (noise**2 + (left / scale) ** 2)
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
