"""The seed stage: what training starts from. The keyframes are undistorted once, and each shot's points thinned."""

import numpy as np

from longtake.formats.cameras import CameraTrack
from longtake.formats.points import Points
from longtake.geometry.result import read_cameras
from longtake.geometry.seeds import seeds_file, voxelise_selectively
from longtake.geometry.undistort import undistort_keyframes
from longtake.job import arrays
from longtake.job.folder import points_file
from longtake.job.task import Facts, Task


def run(task: Task) -> Facts:
    folder, facts = task.job.folder("refine"), {"seeds": 0, "dense_seeds": 0}
    track = CameraTrack.read(folder)
    undistort_keyframes(task, *read_cameras(folder), track.pinhole, task.begin("Undistorting keyframes", 0, 0.8))
    task.begin("Merging dense points", 0.8, 1)
    for shot, keyframes in enumerate(np.bincount(track.shot[track.keyframe]).tolist()):
        points = Points.read(folder / points_file(shot))
        seeds = voxelise_selectively(points, task.recipe.seed, task.recipe.seed.most.at(keyframes))
        arrays.save(task.output / seeds_file(shot), seeds)
        facts["seeds"] += len(seeds.positions)
        facts["dense_seeds"] += int(seeds.dense.sum())
    return facts
