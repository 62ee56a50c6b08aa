"""Loading as much of a large scene as fits."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.formats.splats import CHUNK, count_in, read_chunk
from longtake.parallel import concurrently
from longtake.splats.gaussians import Gaussians, blank_table

_CAMERAS = 128  # at most, that distances are measured from
_READERS, _HOST = 8, torch.device("cpu")


class Scenery:
    """Loads splats for some cameras."""

    def __init__(self, world_from_camera: np.ndarray, device: torch.device) -> None:
        centres = world_from_camera[:: len(world_from_camera) // _CAMERAS + 1, :3, 3]
        self._centres = torch.tensor(centres, dtype=torch.float32, device=device)

    def load(self, paths: Sequence[Path], most: int, among: np.ndarray | None = None) -> Gaussians:
        """All the files' splats, or the `most` that look largest: the nearest would leave out the sky.

        The files are read twice if there is a choice to make, so that only what is chosen is ever held. `among` [N]
        says which of their rows may be.
        """
        among = np.ones(sum(map(count_in, paths)), bool) if among is None else among
        is_kept = torch.tensor(among, device=self._centres.device)
        if among.sum() > most:
            sizes = torch.cat([self._apparent_sizes(each) for each in self._chunks(paths)])
            is_kept[sizes.masked_fill_(~is_kept, -1).argsort(descending=True)[most:]] = False
        table, read, held = blank_table(int(is_kept.sum()), self._centres.device), 0, 0
        for each in self._chunks(paths):
            rows = each.table[is_kept[read : read + len(each)]]
            table[held : held + len(rows), : rows.shape[1]] = rows  # a file may have a lower degree
            read, held = read + len(each), held + len(rows)
        return Gaussians(table)

    def _apparent_sizes(self, gaussians: Gaussians) -> Tensor:
        return gaussians.log_scales.amax(1).exp() / torch.cdist(gaussians.means, self._centres).amin(1)

    def _chunks(self, paths: Sequence[Path]) -> Iterator[Gaussians]:
        places = [(path, first) for path in paths for first in range(0, max(count_in(path), 1), CHUNK)]
        chunks = concurrently(lambda place: Gaussians.from_splats(read_chunk(*place), _HOST), places, _READERS)
        return (Gaussians(each.table.to(self._centres.device)) for each in chunks)
