"""One shot as each part of training finds it: its keyframes, and what earlier parts have left in the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.formats.cameras import CameraTrack, Pinhole
from longtake.formats.points import Points
from longtake.formats.splats import write_chunks
from longtake.geometry.extent import scene_depth
from longtake.geometry.seeds import Seeds, seeds_file
from longtake.job import arrays
from longtake.job.folder import points_file, replacing
from longtake.job.ledger import Ledger, Part
from longtake.job.task import Facts, Task
from longtake.splats.checkpoint import Checkpoint
from longtake.splats.evaluate import structure
from longtake.splats.fitting import Fit, held_out
from longtake.splats.gaussians import Gaussians
from longtake.splats.horizons import Horizons, open_horizons
from longtake.splats.partition import Partition
from longtake.splats.previews import Previews
from longtake.splats.studio import Studio
from longtake.splats.views import CLIPPED, View, load_views


@dataclass(frozen=True)
class Corrections:
    views: np.ndarray  # [V] among the shot's keyframes
    world_from_camera: np.ndarray  # [V, 4, 4]
    gains: np.ndarray  # [V, 3]


class Shot:
    def __init__(self, task: Task, track: CameraTrack, number: int) -> None:
        self.task, self.track, self.number, self.ledger = task, track, number, Ledger(task.job)
        self.recipe, self.facts, self.device = task.recipe.train, task.job.facts(), torch.device(task.device)
        self.pinhole = track.pinhole.resized(*self.facts["training_size"])
        self.frames = np.flatnonzero(track.keyframe & (track.shot == number))
        self.is_held_out = held_out(len(self.frames), self.recipe.holdout)

    @cached_property
    def partition(self) -> Partition:
        return arrays.load(self.path("survey", 0, "partition"), Partition)

    @cached_property
    def points(self) -> Points:
        return Points.read(self.task.job.folder("refine") / points_file(self.number))

    @cached_property
    def studio(self) -> Studio:
        unit = scene_depth(self.track.uncorrected[self.frames], self.points.positions)
        return Studio(self.device, self.recipe.blend == "linear", unit, gpu_rasteriser=self.recipe.rasteriser)

    @property
    def coarse(self) -> Path | None:
        """The survey's splats, if it needed any."""
        return path if (path := self.path("survey", 0, "ply")).exists() else None

    def seeds(self) -> Seeds:
        return arrays.load(self.task.job.folder("seed") / seeds_file(self.number), Seeds)

    def path(self, kind: str, block: int, suffix: str) -> Path:
        return self.ledger.path(Part(kind, self.number, block), suffix)

    def found(self, kind: str, block: int = 0) -> Facts:
        return (self.ledger.outcome(Part(kind, self.number, block)) or ({}, []))[0]

    def members(self, block: int) -> np.ndarray:
        """The views that train it."""
        return self.partition.members(block, ~self.is_held_out)

    def splats(self, block: int) -> Path:
        """The latest."""
        return self.path("mend" if self.found("mend", block) else "train", block, "ply")

    def checkpoint(self, kind: str, block: int) -> Checkpoint:
        return Checkpoint(self.ledger.checkpoint(Part(kind, self.number, block)), self.task.job.is_stopping)

    def previews(self, block: int) -> Previews:
        """Of what lies within the block."""
        return Previews(self.task, self.number, block, lambda each: self.is_within(block, each.gaussians.means))

    def show(self, block: int, done: Fit) -> None:
        """A preview that stays in view while other blocks train."""
        if self.task.preview:
            self.previews(block).show(done.gaussians, done.reach, self.is_within(block, done.gaussians.means))

    def is_within(self, block: int, points: Tensor) -> Tensor:
        return self.partition.owners(points) == block

    def cameras(self, *kinds: str) -> Corrections:
        """Of every keyframe, after the parts of these kinds."""
        count = len(self.frames)
        cameras = Corrections(np.arange(count), self.track.uncorrected[self.frames], np.ones((count, 3)))
        for each in self._left_by(kinds, "cameras", Corrections):
            cameras.world_from_camera[each.views], cameras.gains[each.views] = each.world_from_camera, each.gains
        return cameras

    def views(self, chosen: np.ndarray, kept: int, *kinds: str, size: Pinhole | None = None) -> list[View]:
        """As the parts of these kinds have left them."""
        views = load_views(self.task.job, self.track, self.frames[chosen], size or self.pinhole, kept, self.device)
        if not kinds:
            return views
        cameras, horizons = self.cameras(*kinds), open_horizons(len(self.frames))
        for each in self._left_by(kinds, "horizons", Horizons):
            horizons[each.views] = each.depths
        poses, white = cameras.world_from_camera, CLIPPED if self.recipe.match_exposure else View.white
        return [
            replace(view, world_from_camera=poses[at], gain=cameras.gains[at], white=white, horizon=horizons[at])
            for view, at in zip(views, chosen, strict=True)
        ]

    def _left_by[T](self, kinds: Sequence[str], suffix: str, content: type[T]) -> list[T]:
        paths = (self.path(kind, block, suffix) for kind in kinds for block in range(len(self.partition)))
        return [arrays.load(path, content) for path in paths if path.exists()]

    def save(self, kind: str, block: int, suffix: str, content: object) -> None:
        with replacing(self.path(kind, block, suffix)) as temporary:
            arrays.save(temporary, content)

    def deliver(self, kind: str, block: int, gaussians: Gaussians) -> Facts:
        with replacing(self.path(kind, block, "ply")) as temporary:
            write_chunks(temporary, len(gaussians), gaussians.chunks())
        return structure(gaussians.log_scales.cpu().numpy())
