"""Converting splats to the other blend space, by a short training on renders of themselves. It needs no footage."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from longtake.exports.shots import keyframe_rows
from longtake.formats.cameras import Pinhole
from longtake.formats.splats import Splats, count_in
from longtake.geometry.extent import camera_distances
from longtake.gpu import unless_memory_runs_out
from longtake.job.errors import LongtakeError
from longtake.job.recipe import REFIT
from longtake.job.result import Result
from longtake.job.task import Meter, OnProgress
from longtake.splats.fitting import sightings
from longtake.splats.gaussians import Gaussians
from longtake.splats.memory import Allowance
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.render import studio_of
from longtake.splats.scenery import Scenery
from longtake.splats.schedule import Schedule
from longtake.splats.studio import Studio, to_pixels
from longtake.splats.trainer import Trainer
from longtake.splats.views import CLIPPED, View

_TRAINED = 0.6  # where a refit takes up the schedule


def refitted(
    result: Result, device: torch.device, shot: int, blocks: list[Path], on_progress: OnProgress
) -> Iterator[Splats]:
    """All of a shot's blocks at once if they fit in memory, or else each among what looks largest of the others.

    A block on its own would be fitted over black where its neighbours should be, and its edges would show.
    """
    rows, pinhole = keyframe_rows(result.track, shot), result.training_pinhole
    poses, gains = result.track.world_from_camera[rows], 2 ** result.track.exposure[rows]
    studio, allowance = studio_of(result, shot, device), Allowance.claim(device, REFIT, pinhole)
    total, room = sum(map(count_in, blocks)), allowance.gaussians()
    meter = Meter(on_progress, total)

    def refit(own: list[Path]) -> Iterator[Splats]:
        count, others = sum(map(count_in, own)), [each for each in blocks if each not in own]
        table = Scenery(poses, device).load(own, count).table
        seeing = _seeing(poses, Gaussians(table).means.cpu().numpy(), pinhole)
        if others:
            table = torch.cat([table, Scenery(poses[seeing], device).load(others, max(room - count, 0)).table])
        kept = allowance.photos(len(table), pinhole)
        copy = _trained_copy(Gaussians(table), poses[seeing], gains[seeing], studio, pinhole, kept, meter.part(count))
        return Gaussians(copy.table[:count]).chunks()

    with unless_memory_runs_out():
        for own in [blocks] if total <= room else [[each] for each in blocks]:
            yield from refit(own)
        return
    other = "use --device cpu, or " if device.type == "cuda" else ""
    raise LongtakeError(f"Memory ran out in refitting; {other}keep the blending with --blend {result.blend}.")


def _seeing(poses: np.ndarray, means: np.ndarray, pinhole: Pinhole) -> np.ndarray:
    """[V] which poses see some of the splats; all, if none does."""
    seen = sightings(poses, means, camera_distances(poses, means), pinhole).any(1)
    return np.where(seen.any(), seen, True)


def _trained_copy(
    original: Gaussians,
    poses: np.ndarray,
    gains: np.ndarray,
    studio: Studio,
    pinhole: Pinhole,
    kept: int,
    on_progress: OnProgress,
) -> Gaussians:
    """Blended the other way, and trained on renders of the original, of which so many are `kept` between visits.

    They are exposed as the footage was, or highlights that only its darker frames hold would be lost.
    """

    def pixels(view: int, pinhole: Pinhole) -> Tensor:
        return to_pixels(
            studio.draw(original, pinhole, torch.from_numpy(np.linalg.inv(poses[view]))).srgb(gain=gains[view])
        )

    remembered, reach = cache(pixels), camera_distances(poses, original.means.cpu().numpy())
    views = [
        View(view, pose, partial(remembered if view < kept else pixels, view), gain=gains[view], white=CLIPPED)
        for view, pose in enumerate(poses)
    ]
    copy = Population.of(Gaussians(original.table.clone()), np.zeros(len(reach), bool), reach)
    schedule = Schedule(REFIT, pinhole, REFIT.steps.at(len(views)), len(copy), len(copy), spacing=0.0, start=_TRAINED)
    Trainer(copy, views, CorrectedPoses(poses), replace(studio, linear=not studio.linear), schedule).run(on_progress)
    return copy.gaussians
