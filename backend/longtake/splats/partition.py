"""Cutting a scene into blocks by planes, so that each fills an equal share of the pictures."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_ALWAYS = 0.1  # a view with this share of its picture in a block trains it; those with less take turns
_CORE = 0.8  # of the points; the furthest, such as the sky, do not steer a cut


@dataclass(frozen=True)
class Partition:
    cuts: np.ndarray  # [B - 1, 6] in turn: a block, the block that its far side becomes, a normal and an offset
    shares: np.ndarray  # [V, B] of each view's picture

    @classmethod
    def whole(cls, views: int) -> "Partition":
        return cls(np.zeros((0, 6)), np.ones((views, 1)))

    @classmethod
    def of(cls, seen: np.ndarray, blocks: int) -> "Partition":
        """From [V, P, 3] points that are spread over each view's picture."""
        cuts = np.reshape(_cuts(seen.reshape(-1, 3), 0, blocks), (-1, 6))
        owners = cls(cuts, np.zeros(0)).owners(torch.from_numpy(seen)).numpy()
        return cls(cuts, np.array([np.bincount(each, minlength=blocks) for each in owners]) / seen.shape[1])

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def owners(self, points: Tensor) -> Tensor:
        """The block of each of [..., 3] points."""
        owners = points.new_zeros(points.shape[:-1], dtype=torch.long)
        for block, far_side, *normal, offset in self.cuts.tolist():
            owners.masked_fill_((owners == block) & (points @ points.new_tensor(normal) > offset), int(far_side))
        return owners

    def is_home(self, block: int) -> np.ndarray:
        """[V] whether a view sees more of it than of any other."""
        return self.shares.argmax(1) == block

    def waves(self) -> list[list[int]]:
        """The blocks in groups, within which no view sees much of two."""
        is_seen, waves = self.shares >= _ALWAYS, list[list[int]]()
        are_neighbours = is_seen.T @ is_seen
        for block in range(len(self)):
            if (wave := next((each for each in waves if not are_neighbours[block, each].any()), None)) is None:
                waves.append(wave := [])
            wave.append(block)
        return waves

    def members(self, block: int, is_eligible: np.ndarray) -> np.ndarray:
        """The views that train it, of [V] that may."""
        turns = np.cumsum(np.minimum(self.shares[:, block] / _ALWAYS, 1) * is_eligible)
        return np.flatnonzero(self.is_home(block) & is_eligible | (np.diff(np.ceil(turns), prepend=0) > 0))


def _cuts(points: np.ndarray, first: int, count: int) -> list[list[float]]:
    if count == 1:
        return []
    offsets = points - np.median(points, axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    core = offsets[distances <= np.quantile(distances, _CORE)]
    normal, near = np.linalg.eigh(core.T @ core)[1][:, -1], count // 2
    order = np.argsort(points @ normal)
    before, beyond = np.split(points[order], [len(points) * near // count])
    cut = [first, first + near, *normal, beyond[0] @ normal]
    return [cut, *_cuts(before, first, near), *_cuts(beyond, first + near, count - near)]
