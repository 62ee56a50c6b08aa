"""Loading as much of a large scene as fits."""

from collections.abc import Callable, Iterator, Sequence
from math import inf
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.formats.harmonics import MAX_DEGREE
from longtake.formats.splats import count_in, read_chunks
from longtake.parallel import ahead
from longtake.splats.gaussians import BATCH, Gaussians, table_width

_CAMERAS = 128  # at most, that distances are measured from
_COARSE_SHARE = 0.1  # of the room


class Scenery:
    """Loads splats for some cameras."""

    def __init__(self, world_from_camera: np.ndarray, device: torch.device) -> None:
        centres = world_from_camera[:: len(world_from_camera) // _CAMERAS + 1, :3, 3]
        self._centres = torch.tensor(centres, dtype=torch.float32, device=device)

    def nearest(self, paths: Sequence[Path], most: int, coarse: Path | None = None) -> Gaussians:
        """All the files' splats if they fit. Otherwise the nearest, and beyond those a `coarse` version."""
        if coarse is None or sum(map(count_in, paths)) <= most:
            return self._best(paths, most, lambda each: -self._distances(each))
        fine = self.nearest(paths, int((1 - _COARSE_SHARE) * most))
        radius = max(float(self._distances(Gaussians(rows)).max()) for rows in fine.table.split(BATCH))
        return Gaussians(torch.cat([fine.table, self.largest(coarse, most - len(fine), radius).table]))

    def largest(self, path: Path, most: int, beyond: float = 0.0) -> Gaussians:
        """Those that look it, `beyond` a distance."""

        def worth(each: Gaussians) -> Tensor:
            distances = self._distances(each)
            return torch.where(distances >= beyond, each.log_scales.amax(1) - distances.log(), -inf)

        return self._best([path], most, worth, always=beyond > 0)

    def _distances(self, gaussians: Gaussians) -> Tensor:
        return torch.cdist(gaussians.means, self._centres).amin(1)

    def _best(
        self, paths: Sequence[Path], most: int, worth: Callable[[Gaussians], Tensor], always: bool = False
    ) -> Gaussians:
        """The files are read twice if there is a choice to make, so that only what is chosen is ever held."""
        is_kept = torch.ones(sum(map(count_in, paths)), dtype=torch.bool, device=self._centres.device)
        if always or len(is_kept) > most:
            worths = torch.cat([worth(each) for each in self._chunks(paths)])
            is_kept = worths > -inf
            is_kept[worths.argsort(descending=True)[most:]] = False
        table, read, held = self._centres.new_empty(int(is_kept.sum()), table_width(MAX_DEGREE)), 0, 0
        for each in self._chunks(paths):
            rows = each.table[is_kept[read : read + len(each)]]
            table[held : held + len(rows)] = rows
            read, held = read + len(each), held + len(rows)
        return Gaussians(table)

    def _chunks(self, paths: Sequence[Path]) -> Iterator[Gaussians]:
        chunks = ahead(each for path in paths for each in read_chunks(path, BATCH))
        return (Gaussians.from_splats(each, self._centres.device) for each in chunks)
