"""Blender against the trainer, on finished jobs: the first F12 beside `longtake render`, and the camera's aim.

It runs in the bpy wheel, as `python3 run.py blender -m benchmarks.cycles_agreement JOB...`. Each job's
pictures are left in the work folder.
"""

import argparse
import time
from pathlib import Path

import bpy
import numpy as np

from benchmarks.common import row
from demo.comparison import aim_error, cycles_and_trainer, psnr
from demo.in_blender import install_extension

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("jobs", nargs="+", type=Path)
parser.add_argument("--views", type=int, default=3, help="how many held-out frames to render")
parser.add_argument("--work", type=Path, default=Path("out/cycles_agreement"))
options = parser.parse_args()
install_extension(max(Path("dist").absolute().glob("*.zip"), key=lambda path: path.stat().st_mtime))

from longtake.job.folder import Job  # noqa: E402 - the extension brings it

row("Job", "Size", "Cycles against the trainer, dB", "Seconds a frame", "Worst aim, px")
for job in map(Path.absolute, options.jobs):
    bpy.ops.longtake.import_result(directory=str(job))
    held_out = Job(job).report()["holdout_frames"]
    frames = [held_out[(2 * index + 1) * len(held_out) // (2 * options.views)] for index in range(options.views)]
    began = time.perf_counter()
    scores = [psnr(*cycles_and_trainer(job, frame, options.work.absolute() / job.name)) for frame in frames]
    seconds, render = (time.perf_counter() - began) / len(frames), bpy.context.scene.render
    aim = np.max([aim_error(job, frame) for frame in frames])
    size = f"{render.resolution_x}x{render.resolution_y}"
    row(job.name, size, ", ".join(f"{each:.1f}" for each in scores), f"{seconds:.0f}", f"{aim:.4f}")
