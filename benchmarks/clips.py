"""From video alone to a finished job, through the command line: time by stage and held-out quality."""

import argparse
from pathlib import Path

from benchmarks.common import reconstruct, row

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
parser.add_argument("scenes", nargs="+", type=Path, help="folders that each hold a video.mp4")
parser.add_argument("--work", type=Path, default=Path("out/clips"))
options, flags = parser.parse_known_args()

row("Clip", "Solved / keyframes / frames", "Total", "Seconds by stage", "Splats", "PSNR", "SSIM", "GPU GB", "Device")
for scene in options.scenes:
    report = reconstruct(scene / "video.mp4", options.work / scene.name, "--holdout=8", *flags)
    row(
        scene.name,
        "{keyframes_solved} / {keyframes} / {frames}".format(**report),
        f"{report['wall']:.0f} s",
        " / ".join(f"{seconds:.0f}" for seconds in report["seconds"].values()),
        *"{gaussians:,}|{holdout_psnr:.2f}|{holdout_ssim:.3f}|{peak_vram_gb:.1f}|{device}".format(**report).split("|"),
    )
