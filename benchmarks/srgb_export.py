"""Splats trained in linear light and exported for sRGB viewers, against splats trained in sRGB, on held-out frames."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import export, reconstruct, row
from demo.walk import CLIP
from longtake.formats.splats import count_in
from longtake.job.folder import Job
from longtake.job.result import Result
from longtake.splats.device import choose_device
from longtake.splats.evaluate import fit_poses, score
from longtake.splats.render import studio_of
from longtake.splats.scenery import Scenery
from longtake.splats.views import CLIPPED, load_views


def held_out_scores(job: Job, blend: str, files: list[Path] | None = None) -> tuple[float, float]:
    """The PSNR and SSIM of the first shot's splats, or of `files`, by the report's method."""
    result, device = Result.read(job), choose_device("auto", print)
    track, pinhole, files = result.track, result.training_pinhole, files or result.splats[0]
    frames = np.intersect1d(result.report["holdout_frames"], np.flatnonzero(track.shot == 0))
    views = [
        replace(view, world_from_camera=track.world_from_camera[frame], gain=2 ** track.exposure[frame], white=CLIPPED)
        for frame, view in zip(frames, load_views(job, track, frames, pinhole, len(frames), device), strict=True)
    ]
    gaussians = Scenery(track.world_from_camera[frames], device).load(files, sum(map(count_in, files)))
    studio = replace(studio_of(result, 0, device), linear=blend == "linear")
    poses = torch.from_numpy(fit_poses(gaussians, views, studio, pinhole).camera_from_world())
    scores = [
        score(view.frame, studio.draw(gaussians, pinhole, pose).srgb(gain=view.gain), view.photo(pinhole))
        for view, pose in zip(views, poses, strict=True)
    ]
    return float(np.mean([each.psnr for each in scores])), float(np.mean([each.ssim for each in scores]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
    parser.add_argument("--footage", type=Path, default=CLIP)
    parser.add_argument("--work", type=Path, default=Path("out/srgb_export"))
    options, flags = parser.parse_known_args()

    linear, srgb, exported = Job(options.work / "linear"), Job(options.work / "srgb"), options.work / "exported.ply"
    for job in (linear, srgb):
        report = reconstruct(
            options.footage, job.root, "--preset=draft", "--holdout=8", *flags, f"--blend={job.root.name}"
        )
    seconds = export(linear.root, exported)

    row("Splats", "Drawn in", "PSNR", "SSIM")
    for name, job, blend, files in (
        ("Trained in linear light", linear, "linear", None),
        ("The same, not refitted", linear, "srgb", None),
        ("The same, exported", linear, "srgb", [exported]),
        ("Trained in sRGB", srgb, "srgb", None),
    ):
        psnr, ssim = held_out_scores(job, blend, files)
        row(name, blend, f"{psnr:.2f}", f"{ssim:.3f}")
    print(f"On {report['device']}, training took {report['seconds']['train']:.0f} s and the export {seconds:.0f} s.")


if __name__ == "__main__":
    main()
