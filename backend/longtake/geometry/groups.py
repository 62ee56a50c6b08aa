"""Labelling rows of arrays by the group that they fall in, and working group by group."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64)


def group(cells: np.ndarray) -> np.ndarray:
    """[N] labels from 0 up, the same for equal rows of [N, 4 at most] whole numbers.

    Rows are hashed to 64 bits, since sorting those is several times faster than sorting rows.
    """
    hashes = cells.astype(np.int64).view(np.uint64) @ _MIXERS[: cells.shape[1]]
    return np.unique(hashes, return_inverse=True)[1]


def group_by_size(positions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[N] labels for points that each ask for a cube of their own size, rounded to a power of two."""
    octaves = np.round(np.log2(sizes))[:, None]
    return group(np.column_stack([np.floor(positions / 2**octaves), octaves]))


def sums(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[groups, C] from [N, C]."""
    return np.column_stack([np.bincount(labels, column) for column in values.T])


def ranks(labels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """[N] each row's place, from 0, among those with its label when they are sorted by key."""
    order, places = np.lexsort((keys, labels)), np.empty(len(labels), int)
    places[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return places


def components(links: np.ndarray, count: int) -> np.ndarray:
    """[count] labels from 0 up, the same for whatever the [L, 2] links connect."""
    return connected_components(coo_array((np.ones(len(links)), links.T), (count, count)), directed=False)[1]
