"""Held-out quality against wall time, beside a plain gsplat loop on the same card, pictures, poses and points."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import row
from benchmarks.plain_gsplat import CUDA, ClassicStudio, PlainGsplat, first_splats
from benchmarks.scenes import HOLDOUT, Scene, now, prepared
from longtake.geometry.extent import scene_depth
from longtake.job.recipe import PRESETS, Growth

LOOKS = 12  # at the peer's held-out PSNR during a run, off the clock; its best counts


def report(scene, labels, steps, seconds, gaussians, studio, views):
    (psnr, ssim), (unfitted, _) = (scene.scores(gaussians, studio, views, fits_poses) for fits_poses in (True, False))
    row(
        *labels,
        f"{steps:,}",
        f"{seconds:.1f} s",
        f"{psnr:.2f}",
        f"{ssim:.3f}",
        f"{unfitted:.2f}",
        f"{len(gaussians):,}",
    )


def run_ours(name, scene, preset, share):
    recipe = PRESETS[preset].train
    done, seconds = scene.train(replace(recipe, steps=Growth.fixed(round(share * recipe.steps.at(len(scene.frames))))))
    labels = name, preset + f" x {share}" * (share != 1)
    report(scene, labels, done.schedule.steps, seconds, done.gaussians, done.studio, done.views)


def run_peer(name, scene, steps):
    views = scene.views()
    unit = scene_depth(np.array([view.world_from_camera for view in views]), scene.points.positions)
    studio, best, began = ClassicStudio(CUDA, False, unit, 0.3, "gsplat"), (0, None), now()
    training = [view for index, view in enumerate(views) if index % HOLDOUT]
    peer = PlainGsplat(first_splats(scene.points), training, scene.pinhole)
    for step in peer.steps(steps):
        if (steps - step) % (steps // LOOKS) == 0:
            paused, gaussians = now(), peer.gaussians()
            psnr = scene.scores(gaussians, studio, views, fits_poses=False)[0]
            best = max(best, (psnr, gaussians), key=lambda each: each[0])
            print(f"Step {step:,}: {paused - began:.1f} s, {psnr:.2f} dB, {len(gaussians):,} splats", file=sys.stderr)
            began += now() - paused
    seconds = now() - began
    report(scene, (name, "gsplat"), steps, seconds, best[1], studio, views)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path, help="folders with video.mp4, and sparse/0 if they have poses")
    parser.add_argument("--shares", nargs="*", type=float, default=[0.35, 1], help="of the standard preset's steps")
    parser.add_argument("--presets", nargs="*", default=["best"], help="others to run")
    parser.add_argument("--peer", nargs="*", type=int, default=[7000, 30000], help="gsplat's steps")
    parser.add_argument("--work", type=Path, default=Path("out/scenes"))
    options = parser.parse_args()
    scenes = {folder.name: Scene(prepared(folder, options.work)) for folder in options.scenes}
    print(torch.cuda.get_device_name())
    for scene in scenes.values():  # loads the kernels, and compiles any that are not cached
        print(f"Warming up: {scene.train(replace(PRESETS['standard'].train, steps=Growth.fixed(100)))[1]:.1f} s")
    row("Scene", "Trainer", "Steps", "Time", "PSNR", "SSIM", "PSNR, poses not fitted", "Splats")
    for name, scene in scenes.items():
        for run in [("standard", share) for share in options.shares] + [(each, 1) for each in options.presets]:
            run_ours(name, scene, *run)
        for steps in options.peer:
            run_peer(name, scene, steps)
