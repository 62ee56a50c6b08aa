"""The last part of training: from the ledger to the stage's files and facts."""

import shutil
from dataclasses import replace

import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.formats.points import Points
from longtake.geometry.interpolate import poses_at, values_at
from longtake.job.folder import points_file, splats_files
from longtake.job.task import Facts, Task
from longtake.report.history import History, Score, picture_paths
from longtake.splats.shot import Shot

_SUMMED = ("gaussians", "steps", "most_splats")
_OF_THE_LARGEST = ("largest_scale", "needle_ratio_median", "needle_ratio_p99", "median_spacing")


def run(task: Task, track: CameraTrack) -> Facts:
    task.begin("Gathering the results", 0, 1)
    shots, recipe = [Shot(task, track, number) for number in range(task.job.facts()["shots"])], task.recipe.train
    _corrected(track, task.job.facts()["cuts"], shots).write(task.output)
    blocks = [(shot, block) for shot in shots for block in range(len(shot.partition))]
    files = [name for shot in shots for name in splats_files(shot.number, len(shot.partition), recipe.blend)]
    for (shot, block), name in zip(blocks, files, strict=True):
        shutil.copyfile(shot.splats(block), task.output / name)

    found = [
        shot.found("train", block) | shot.found("mend", block) | shot.found("score", block) for shot, block in blocks
    ]
    largest = max(found, key=lambda each: each["gaussians"])
    scores = sorted((Score(**score) for each in found for score in each["scores"]), key=lambda score: score.frame)
    shown = sorted(frame for each in found for frame in each["shown"])
    History(largest.get("curves", {}), scores, shown).write(task.output)
    for path in (path for frame in shown for path in picture_paths(shots[0].ledger.folder, frame)):
        shutil.copyfile(path, task.output / path.name)
    names = ("psnr", "ssim", "l1") if recipe.holdout else ()
    return {
        **{name: largest[name] for name in _OF_THE_LARGEST if name in largest},
        **{name: sum(each.get(name, 0) for each in found) for name in _SUMMED},
        **{f"holdout_{name}": float(np.mean([getattr(each, name) for each in scores])) for name in names},
        "holdout_frames": [each.frame for each in scores if recipe.holdout],
        "points": sum(map(_join_points, shots)),
        "blocks": [len(shot.partition) for shot in shots],
        "splat_files": files,
        "blend": recipe.blend,
        "device": largest["device"],
    }


def _join_points(shot: Shot) -> int:
    points = Points.joined(*(Points.read(shot.path("train", block, "points")) for block in range(len(shot.partition))))
    points.write(shot.task.output / points_file(shot.number))
    return len(points)


def _corrected(track: CameraTrack, cuts: list[int], shots: list[Shot]) -> CameraTrack:
    """Every frame keeps its own pose and takes a share of its keyframes' corrections."""
    cameras, frames = [shot.cameras("survey", "train", "score") for shot in shots], np.hstack([s.frames for s in shots])
    poses, gains = (
        np.concatenate([getattr(each, name) for each in cameras]) for name in ("world_from_camera", "gains")
    )
    order = np.argsort(frames)
    corrections = np.linalg.inv(track.uncorrected[frames]) @ poses
    return replace(
        track,
        world_from_camera=track.uncorrected @ poses_at(track.times, cuts, frames[order], corrections[order]),
        exposure=values_at(track.times, cuts, frames[order], np.log2(gains)[order]),
    )
