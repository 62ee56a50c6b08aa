"""What follows LoGeR, on a simulated prior for the synthetic walk: `merging`, `ablation` or `weights`."""

import argparse
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import row
from demo.prior import FLAWLESS, Flaws, plant_prior, simulated_windows
from demo.truth import pose_errors
from demo.walk import Walk
from longtake.formats.cameras import CameraTrack
from longtake.job.folder import Job
from longtake.job.recipe import PRESETS, LogerRecipe, recipe_for
from longtake.job.settings import Settings, options
from longtake.loger.merge import merged
from longtake.loger.store import WindowStore
from longtake.pipeline import reconstruct

WALK = Walk(480, 270, frames=96, degrees=200)
ARTICLE = PRESETS["article"].train
NO_DEPTH = (0.0, 0.0)


def merged_errors(windows, walk, recipe, mode):
    path = np.concatenate([part.camera_poses for part in merged(windows, walk.frames, recipe, mode)])
    return pose_errors(path, walk.world_from_camera)


def merging():
    """Ten priors for 324 frames at the default window and overlap, merged but not adjusted."""
    walk, recipe = Walk(frames=324, degrees=200), LogerRecipe(pixels=112 * 70)
    priors = [list(simulated_windows(walk, list(range(walk.frames)), recipe, Flaws(), seed)) for seed in range(10)]
    row("Scale mode", "Rotation error", "Position error")
    for mode in options()["scale_mode"][1].choices:
        degrees, metres = np.mean([merged_errors(each, walk, recipe, mode) for each in priors], axis=0)
        row(f"`{mode}`", f"{degrees:.2f}°", f"{1000 * metres:.0f} mm")


class Experiment:
    """One job with a planted prior, run again under each recipe."""

    def __init__(self, name, flaws):
        self.video, self.job, checkpoint = (arguments.work / each for each in ("walk.mp4", name, "unread.pt"))
        shutil.rmtree(self.job, ignore_errors=True)
        arguments.work.mkdir(parents=True, exist_ok=True)
        checkpoint.touch()
        if not self.video.exists():
            WALK.write_video(self.video)
        loger = {"geometry": "loger", "checkpoint": str(checkpoint), "window": 24, "overlap": 6, "stride": 1}
        self.settings = Settings("draft", holdout=8, steps=arguments.steps, **loger)
        job = reconstruct(self.video, self.job, replace(self.settings, until="frames"))
        plant_prior(job, WALK, recipe_for(self.settings).geometry.loger, flaws, arguments.seed)

    def prior_error(self):
        store = WindowStore.open(Job(self.job))
        return f"{1000 * merged_errors(store.windows(), WALK, store.recipe, self.settings.scale_mode)[1]:.1f} mm"

    def run(self, adjust=True, **train):
        """Held-out PSNR and SSIM, and the position error of the delivered path in millimetres."""
        recipe = recipe_for(self.settings)
        recipe = replace(
            recipe, refine=replace(recipe.refine, bundle_adjust=adjust), train=replace(recipe.train, **train)
        )
        report = reconstruct(self.video, self.job, self.settings, recipe=recipe).report()
        error = pose_errors(CameraTrack.read(self.job).world_from_camera, WALK.world_from_camera)[1]
        return f"{report['holdout_psnr']:.2f} dB, {report['holdout_ssim']:.3f}, {1000 * error:.1f} mm"


def ablation():
    """The article's two losses at its weights."""
    true = Experiment("true", FLAWLESS)
    for name, correct in (("held fixed", False), ("with pose correction", True)):
        row(f"True poses and depth, {name}", true.run(adjust=False, correct_poses=correct))
    flawed = Experiment("flawed", Flaws())
    row("The prior, merged", flawed.prior_error())
    losses = {
        name: {
            "depth_weights": ARTICLE.depth_weights if depth else NO_DEPTH,
            "anchor_weight": ARTICLE.anchor_weight * anchor,
        }
        for name, depth, anchor in (("Neither", 0, 0), ("Depth", 1, 0), ("Anchor", 0, 1), ("Both", 1, 1))
    } | {"Defaults": {}}
    row("Adjustment", "Pose correction", *losses)
    for adjust, correct in product((False, True), repeat=2):
        row(adjust, correct, *(flawed.run(adjust, correct_poses=correct, **each) for each in losses.values()))


def weights():
    """With adjustment and pose correction. The depth weight falls to a hundredth of its start."""
    flawed, anchors = Experiment("flawed", Flaws()), (0, 1, 30)
    row("Depth weight", *(f"Anchor {each}" for each in anchors))
    for depth in (0.0, 0.03, 0.1, 0.3):
        row(depth, *(flawed.run(depth_weights=(depth, depth / 100), anchor_weight=each) for each in anchors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["merging", "ablation", "weights"])
    parser.add_argument("--steps", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--work", type=Path, default=Path("out/simulated_prior"))
    arguments = parser.parse_args()
    globals()[arguments.table]()
