"""The train stage: from seeds and keyframes to splats, corrected cameras and their scores."""

from dataclasses import replace

import numpy as np
import torch

from longtake.formats.cameras import CameraTrack
from longtake.geometry.interpolate import poses_at, values_at
from longtake.gpu import device_name, peak_vram_gb
from longtake.job.errors import LongtakeError
from longtake.job.folder import splats_file
from longtake.job.task import Facts, Task
from longtake.report.history import History
from longtake.splats.shot import Trained, train_shot


def run(task: Task) -> Facts:
    task.begin("Preparing to train", 0, 0)
    recipe, track = task.recipe.train, CameraTrack.read(task.job.folder("refine"))
    steps = np.cumsum([0, *map(recipe.steps.at, np.bincount(track.shot[track.keyframe]).tolist())])
    try:
        shots = [train_shot(task, track, shot, steps[shot : shot + 2] / steps[-1]) for shot in range(len(steps) - 1)]
    except torch.OutOfMemoryError:
        raise LongtakeError("The GPU ran out of memory; lower --max-splats or --resolution.") from None

    _corrected(track, task.job.facts()["cuts"], shots).write(task.output)
    scores, main = (
        [score for each in shots for score in each.history.scores],
        max(shots, key=lambda each: len(each.frames)),
    )
    History(main.history.curves, scores, [frame for each in shots for frame in each.history.shown]).write(task.output)
    names, device = ("psnr", "ssim", "l1") if recipe.holdout else (), torch.device(task.device)
    return {
        **main.facts,
        **{name: sum(each.facts[name] for each in shots) for name in ("gaussians", "points", "steps", "most_splats")},
        **{f"holdout_{name}": float(np.mean([getattr(each, name) for each in scores])) for name in names},
        "holdout_frames": sorted(each.frame for each in scores if recipe.holdout),
        "splat_files": [splats_file(shot, recipe.blend) for shot in range(len(shots))],
        "blend": recipe.blend,
        "device": device_name(device),
        "peak_vram_gb": peak_vram_gb(device),
    }


def _corrected(track: CameraTrack, cuts: list[int], shots: list[Trained]) -> CameraTrack:
    """Every frame keeps its own pose and takes a share of its keyframes' corrections."""
    frames, poses, stops = (
        np.concatenate([getattr(each, name) for each in shots]) for name in ("frames", "poses", "stops")
    )
    order = np.argsort(frames)
    corrections = np.linalg.inv(track.uncorrected[frames]) @ poses
    return replace(
        track,
        world_from_camera=track.uncorrected @ poses_at(track.times, cuts, frames[order], corrections[order]),
        exposure=values_at(track.times, cuts, frames[order], stops[order]),
    )
