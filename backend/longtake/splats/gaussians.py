"""Gaussians as one table, a row each, so that picking, copying and optimising rows are single operations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from longtake.formats.harmonics import MAX_DEGREE
from longtake.formats.splats import Splats

# The first column of each parameter. Harmonics come last, lowest first, so a narrower table has a lower degree.
MEAN, LOG_SCALE, QUATERNION, OPACITY_LOGIT, HARMONICS = 0, 3, 6, 10, 11
VIEW_DEPENDENT = HARMONICS + 3
BATCH = 2**16  # rows at a time, between the device and a file


def table_width(degree: int) -> int:
    return HARMONICS + 3 * (degree + 1) ** 2


def by_columns(table: Tensor) -> Tensor:
    """The same table, stored a column at a time."""
    return table.T.contiguous().T


def blank_table(rows: int, device: torch.device) -> Tensor:
    """Stored as that device's kernels read it, or every picture would begin with a copy of it all."""
    width = table_width(MAX_DEGREE)
    return torch.zeros(width, rows, device=device).T if device.type == "cuda" else torch.zeros(rows, width)


@dataclass(frozen=True)
class Gaussians:
    table: Tensor  # [N, table_width(degree)]

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def _columns(self) -> tuple[Tensor, ...]:
        """Views from one split, whose backward pass builds the table's gradient once."""
        return self.table.split([3, 3, 4, 1, self.table.shape[1] - HARMONICS], dim=1)

    @property
    def means(self) -> Tensor:  # [N, 3]
        return self._columns[0]

    @property
    def log_scales(self) -> Tensor:  # [N, 3]
        return self._columns[1]

    @property
    def quaternions(self) -> Tensor:  # [N, 4] w, x, y, z, of any length
        return self._columns[2]

    @property
    def opacity_logits(self) -> Tensor:  # [N]
        return self._columns[3].squeeze(1)

    @property
    def harmonics(self) -> Tensor:  # [N, K, 3]
        return self._columns[4].unflatten(1, (-1, 3))

    def axes(self) -> Tensor:
        """[N, 3, 3] with a column for each axis, one standard deviation long: covariance = axes @ axes.T."""
        w, x, y, z = torch.nn.functional.normalize(self.quaternions, dim=1).T
        rows = [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
        return torch.stack([torch.stack(row, dim=1) for row in rows], dim=1) * self.log_scales.exp()[:, None]

    @classmethod
    def from_splats(cls, splats: Splats, device: torch.device) -> "Gaussians":
        columns = [splats.means, splats.log_scales, splats.quaternions, splats.opacity_logits]
        table = np.column_stack([*columns, splats.harmonics.reshape(len(splats), 3 * splats.harmonics.shape[1])])
        return cls(torch.as_tensor(table, dtype=torch.float32, device=device).contiguous())

    def to_splats(self) -> Splats:
        host = Gaussians(self.table.detach().contiguous().cpu())
        quaternions = torch.nn.functional.normalize(host.quaternions, dim=1)
        parts = (host.means, host.log_scales, quaternions, host.opacity_logits, host.harmonics)
        return Splats(*(part.numpy() for part in parts))

    def chunks(self) -> Iterator[Splats]:
        return (chunk for rows in self.table.split(BATCH) for chunk in Gaussians(rows).to_splats().chunks())
