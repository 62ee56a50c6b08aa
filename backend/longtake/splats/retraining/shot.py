"""Retraining one shot a block at a time, each among the latest splats of the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from longtake.formats.harmonics import MAX_DEGREE
from longtake.formats.ply import LARGEST
from longtake.formats.splats import Splats, count_in, read_chunks, write_chunks
from longtake.geometry.extent import camera_distances
from longtake.job.errors import InputError
from longtake.job.folder import Job
from longtake.job.recipe import TrainRecipe
from longtake.job.result import Result
from longtake.job.task import OnProgress
from longtake.splats.fitting import sightings
from longtake.splats.gaussians import Gaussians, table_width
from longtake.splats.memory import Allowance
from longtake.splats.partition import Partition
from longtake.splats.render import studio_of
from longtake.splats.retraining.edits import Edits
from longtake.splats.retraining.healing import Course, Fence, heal, rooted
from longtake.splats.scenery import Scenery
from longtake.splats.views import CLIPPED, View, load_views

_SAMPLED = 500  # splats of a block, about, that tell which views see it


@dataclass(frozen=True)
class _Block:
    original: Path
    edited: Path
    stands_in: np.ndarray  # these three as in Edits, for the rows of its files
    is_left: np.ndarray
    clearance: np.ndarray

    @property
    def size(self) -> int:
        """The splats that must be in memory together."""
        return int(self.is_left.sum() + self.stands_in.sum()) if self.is_left.any() else 0


class EditedShot:
    def __init__(
        self,
        job: Job,
        result: Result,
        number: int,
        edited: list[Path],
        recipe: TrainRecipe,
        device: torch.device,
        on_progress: OnProgress,
    ) -> None:
        self._job, self._result, self._pinhole, self._recipe = job, result, result.training_pinhole, recipe
        self._studio, originals = studio_of(result, number, device), result.splats[number]
        keyframes = np.flatnonzero(result.track.keyframe & (result.track.shot == number))
        self._frames = np.setdiff1d(keyframes, result.report.get("holdout_frames", []))
        self._poses, self._steps = result.track.world_from_camera[self._frames], recipe.steps.at(len(keyframes))

        edits = Edits.between(originals, edited, self._studio.unit, on_progress)
        parts = _by_file(edits.stands_in, originals), _by_file(edits.is_left, edited), _by_file(edits.clearance, edited)
        self.blocks = [_Block(*each) for each in zip(originals, edited, *parts, strict=True)]
        self.altered, self._latest = int(edits.is_altered.sum()), list(edited)

    def check_room(self, allowance: Allowance) -> None:
        for block in self.blocks:
            if block.size > allowance.gaussians():
                raise InputError(
                    f"Retraining '{block.edited.name}' needs {block.size:,} splats in memory, and only "
                    f"{allowance.gaussians():,} fit; raise --memory-budget, or free some of the GPU's memory."
                )

    def fits(self, allowance: Allowance) -> bool:
        """All its blocks at once."""
        return sum(each.is_left.sum() + each.stands_in.sum() for each in self.blocks) <= allowance.gaussians()

    def retrain(self, number: int, path: Path, on_progress: OnProgress, allowance: Allowance) -> None:
        """Write the block to `path`, with its rows in the same order."""
        block = self.blocks[number]
        healed = self._healed(number, on_progress, allowance) if block.is_left.any() else None
        write_chunks(path, len(block.is_left), _merged(block, healed))
        self._latest[number] = path

    def _healed(self, number: int, on_progress: OnProgress, allowance: Allowance) -> Tensor | None:
        """The rows that the artist left, unless no view can teach them anything."""
        block, members = self.blocks[number], self._partition.members(number, np.ones(len(self._frames), bool))
        if not len(members):
            return None
        scenery = Scenery(self._poses[members], self._studio.device)
        own = scenery.load([block.edited], block.size, block.is_left)
        fence, count = Fence.around(own, block.clearance[block.is_left]), len(own)
        seen = self._seen(own.means[fence.is_free].cpu().numpy())[members]
        frames = self._frames[members[seen.any(1)]]
        if not len(frames):
            return None
        stand_ins = scenery.load([block.original], block.size, block.stands_in)
        others = self._others(number, scenery, max(allowance.gaussians() - block.size, count // 10))
        population = rooted(Gaussians(torch.cat([own.table, stand_ins.table, others.table])), fence)
        del own, stand_ins, others

        kept = allowance.photos(len(population), self._pinhole)
        views = published_views(self._job, self._result, frames, self._recipe, kept, self._studio.device)
        steps = ceil(self._steps * len(frames) / len(self._frames))
        course = Course(views, self._pinhole, steps, max(float(seen.sum(0).mean()), 1.0))
        heal(population, fence, course, self._studio, self._recipe, on_progress)
        return population.table[:count]

    def _others(self, number: int, scenery: Scenery, most: int) -> Gaussians:
        """What the photos show of the other blocks."""
        others = [(block, self._latest[each]) for each, block in enumerate(self.blocks) if each != number]
        paths = [path for block, latest in others for path in (block.original, latest)]
        among = [rows for block, _ in others for rows in (block.stands_in, block.is_left)]
        return scenery.load(paths, most, np.concatenate([np.zeros(0, bool), *among]))

    @cached_property
    def _partition(self) -> Partition:
        """The job has not kept its own, so each view's shares are taken from the splats that it faces."""
        faced = []
        for block in self.blocks:
            count = len(block.stands_in)
            places = np.concatenate(
                [each.means[:: count // _SAMPLED + 1].copy() for each in read_chunks(block.original)]
            )
            seen = self._seen(places)
            faced.append(count * seen.sum(1) / max(seen.shape[1], 1))
        shares = np.column_stack(faced) / np.maximum(np.sum(faced, axis=0), 1)[:, None]
        return Partition(np.zeros((0, 6)), shares)

    def _seen(self, places: np.ndarray) -> np.ndarray:
        """[V, P] which views face which of a few of the places."""
        places = places[:: len(places) // _SAMPLED + 1]
        return sightings(self._poses, places, camera_distances(self._poses, places), self._pinhole)


def published_views(
    job: Job, result: Result, frames: np.ndarray, recipe: TrainRecipe, kept: int, device: torch.device
) -> list[View]:
    """With the cameras and exposures that training arrived at."""
    track, white = result.track, CLIPPED if recipe.match_exposure else View.white
    views = load_views(job, track, frames, result.training_pinhole, kept, device)
    rows = zip(views, track.world_from_camera[frames], 2 ** track.exposure[frames], strict=True)
    return [replace(view, world_from_camera=pose, gain=gain, white=white, depth=None) for view, pose, gain in rows]


def _by_file(values: np.ndarray, paths: list[Path]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([count_in(path) for path in paths])[:-1])


def _merged(block: _Block, healed: Tensor | None) -> Iterator[Splats]:
    """The edited file, with the `healed` rows in the places of those that were left, unless training broke them."""
    read = used = 0
    for chunk in read_chunks(block.edited):
        table = Gaussians.from_splats(chunk, torch.device("cpu")).table
        table = pad(table, (0, table_width(MAX_DEGREE) - table.shape[1]))
        rows = np.flatnonzero(block.is_left[read : read + len(chunk)])
        if healed is not None:
            new = healed[used : used + len(rows)].cpu()
            table[rows] = torch.where((new.abs() < LARGEST).all(1, keepdim=True), new, table[rows])
        read, used = read + len(chunk), used + len(rows)
        yield Gaussians(table).to_splats()
