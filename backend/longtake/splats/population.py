"""The Gaussians being trained, with everything that is remembered about each of them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from math import log

import numpy as np
import torch
from torch import Tensor

from longtake.formats.harmonics import CONSTANT_HARMONIC, MAX_DEGREE
from longtake.geometry.extent import neighbour_distances
from longtake.geometry.seeds import Seeds
from longtake.splats.gaussians import VIEW_DEPENDENT, Gaussians, by_columns, table_width

_SEED_OPACITY = 0.2
# Each round parts groups of bits, until two zeros follow every bit.
_SPREADS = [
    (2 * run, sum((2**run - 1) << at for at in range(0, 63, 3 * run)) & (2**63 - 1)) for run in (16, 8, 4, 2, 1)
]


@dataclass
class Population:
    """Every field has a row for each of the N Gaussians, so a child that copies its parent's row inherits all."""

    table: Tensor  # [N, columns] the parameters
    anchor: Tensor  # [N, 3] where its seed stood
    dense: Tensor  # [N] whether that seed came from a dense region
    reach: Tensor  # [N] how far that seed was from the camera's path, which sets how fast it may move
    frozen: Tensor  # [N] whether it is drawn but never changed
    momentum: Tensor  # [N, VIEW_DEPENDENT] Adam's first moment
    variance: Tensor  # [N, VIEW_DEPENDENT] and its second
    visits: Tensor  # [N] Adam's count of steps
    pull: Tensor  # [N] in half pictures, summed over the views that drew it since the last densification
    views: Tensor  # [N] how many those were

    @classmethod
    def of(cls, gaussians: Gaussians, dense: np.ndarray, reach: np.ndarray) -> "Population":
        table, count = gaussians.table, len(gaussians)
        return cls(
            table=table,
            anchor=gaussians.means.clone(),
            dense=torch.as_tensor(dense, device=table.device),
            reach=torch.as_tensor(reach).to(table),
            frozen=table.new_zeros(count, dtype=torch.bool),
            momentum=table.new_zeros(count, VIEW_DEPENDENT),
            variance=table.new_zeros(count, VIEW_DEPENDENT),
            visits=table.new_zeros(count),
            pull=table.new_zeros(count),
            views=table.new_zeros(count),
        )

    def __len__(self) -> int:
        return len(self.table)

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.table)

    def columns(self) -> Iterator[tuple[str, Tensor]]:
        """Views of all that it holds, each with a name."""
        for name, values in vars(self).items():
            for number, column in enumerate(values.T if values.ndim > 1 else [values]):
                yield f"{name}.{number}", column

    def select(self, rows: Tensor) -> None:
        """Keep these rows, repeated as often as they are named. One field at a time, to spare memory."""
        for each in fields(self):
            old = getattr(self, each.name)
            setattr(
                self, each.name, old.index_select(0, rows) if old.is_contiguous() else old.T.index_select(1, rows).T
            )

    def add(self, others: "Population") -> None:
        for name, values in vars(others).items():
            setattr(self, name, torch.cat([getattr(self, name), values]))

    def store_by_columns(self) -> None:
        for name in ("table", "anchor", "momentum", "variance"):
            setattr(self, name, by_columns(getattr(self, name)))

    def order_spatially(self) -> None:
        """Along a Morton curve. Neighbours in memory are then seen together, or skipped together."""
        means = self.gaussians.means.nan_to_num(0, 0, 0)
        least, most = means.aminmax(dim=0)
        bits = ((means - least) / (most - least).max() * (2**20 - 1)).long()
        for shift, mask in _SPREADS:
            bits = (bits | bits << shift) & mask
        self.select((bits[:, 0] | bits[:, 1] << 1 | bits[:, 2] << 2).argsort())


def seed_gaussians(seeds: Seeds, reach: np.ndarray, device: torch.device) -> Gaussians:
    """Faint spheres that just meet their neighbours."""
    radii = np.sqrt(np.mean(neighbour_distances(seeds.positions, 3) ** 2, axis=1)).clip(1e-4 * reach, 0.1 * reach)
    gaussians = Gaussians(torch.zeros(len(reach), table_width(MAX_DEGREE), device=device))
    gaussians.means[:] = torch.from_numpy(seeds.positions)
    gaussians.log_scales[:] = torch.from_numpy(np.log(radii)).to(device)[:, None]
    gaussians.quaternions[:, 0], gaussians.opacity_logits[:] = 1, log(_SEED_OPACITY / (1 - _SEED_OPACITY))
    gaussians.harmonics[:, 0] = torch.from_numpy((seeds.colors - 0.5) / CONSTANT_HARMONIC)
    return gaussians
