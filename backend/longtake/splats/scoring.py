"""Scoring the views that are at home in a block, from the splats of all blocks as they are delivered."""

from dataclasses import asdict

import numpy as np
import torch

from longtake.formats.splats import count_in
from longtake.job.task import Facts, counted
from longtake.report.history import Score, picture_paths
from longtake.splats.evaluate import fit_poses, score
from longtake.splats.gaussians import Gaussians
from longtake.splats.memory import Allowance
from longtake.splats.scenery import Scenery
from longtake.splats.shot import Corrections, Shot
from longtake.splats.studio import to_image
from longtake.splats.views import View, expect
from longtake.video.images import fitted, resized, write_image

_SHOWN = 6  # pictures in the report
_SHOWN_SIDE = 960


def run(shot: Shot, block: int, allowance: Allowance) -> Facts:
    """Held-out views, or else the few that the report shows."""
    held_out, blocks = np.flatnonzero(shot.is_held_out), range(len(shot.partition))
    shown = _spread(held_out if len(held_out) else np.arange(len(shot.frames)), -(-_SHOWN // shot.facts["shots"]))
    chosen = np.intersect1d(held_out if len(held_out) else shown, np.flatnonzero(shot.partition.is_home(block)))
    if not len(chosen):
        return {"scores": [], "shown": []}
    shot.task.begin("Scoring", 0, 0)
    cameras, allowance = shot.cameras("survey", "train"), allowance.without_growth()
    poses, files = cameras.world_from_camera[chosen], [shot.splats(each) for each in blocks]
    gaussians = Scenery(poses, shot.device).load(files, allowance.gaussians())
    if len(gaussians) < sum(map(count_in, files)):
        shot.task.warn("Not all splats fit in memory, so the report draws those that look largest, and may score low.")
    views = shot.views(chosen, allowance.photos(len(gaussians), shot.pinhole), "survey", "train")
    if len(held_out) and shot.recipe.correct_poses:
        is_rough = shot.found("survey").get("is_rough") or shot.found("train", block)["is_rough"]
        poses = fit_poses(gaussians, views, shot.studio, shot.pinhole, is_rough).world_from_camera()
    if not shot.facts["adjusted"]:  # features, if they were used, know a held-out pose best
        shot.save("score", block, "cameras", Corrections(chosen, poses, cameras.gains[chosen]))
    expect(views)
    rows = counted(
        zip(views, poses, np.isin(chosen, shown), strict=True), len(views), shot.task.begin("Scoring", 0.8, 1)
    )
    scores = [asdict(_score(shot, gaussians, *row)) for row in rows]
    return {"scores": scores, "shown": shot.frames[np.intersect1d(chosen, shown)].tolist()}


def _spread(views: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(views))
    return views[(2 * np.arange(count) + 1) * len(views) // (2 * count)]


@torch.no_grad()
def _score(shot: Shot, gaussians: Gaussians, view: View, world_from_camera: np.ndarray, show: bool) -> Score:
    pinhole = shot.pinhole
    render = shot.studio.draw(gaussians, pinhole, torch.from_numpy(np.linalg.inv(world_from_camera)))
    picture, photo, ignored = render.srgb(gain=view.gain), view.photo(pinhole), view.excluded(pinhole)
    if show:
        size = fitted((pinhole.width, pinhole.height), _SHOWN_SIDE)
        for path, each in zip(picture_paths(shot.ledger.folder, view.frame), (photo, picture), strict=True):
            write_image(path, resized(to_image(each), size), quality=88)
    return score(view.frame, picture, photo if ignored is None else torch.where(ignored, picture.clamp(0, 1), photo))
