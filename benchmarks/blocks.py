"""One clip trained whole and in blocks, from the same cameras and seeds: what the cuts cost in time and quality."""

import argparse
import subprocess
import sys
from pathlib import Path
from shutil import copytree, rmtree

from benchmarks.common import reconstruct, row
from longtake.job.folder import Job
from longtake.report.history import History

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
parser.add_argument("scene", type=Path, help="a folder that holds a video.mp4")
parser.add_argument("--counts", nargs="+", type=int, default=[1, 4], help="of blocks; the first is the yardstick")
parser.add_argument("--work", type=Path, default=Path("out/blocks"))
options, flags = parser.parse_known_args()
footage, solved, yardstick = options.scene / "video.mp4", options.work / options.scene.name, None
reconstruct(footage, solved, "--holdout=8", "--until=seed", *flags)

rows = [("Blocks", "Training", "Steps", "Splats", "PSNR", "SSIM", "Worst frame's change", "Device")]
for count in options.counts:
    job = Job(options.work / f"{solved.name}-{count}")
    rmtree(job.root, ignore_errors=True)
    copytree(solved, job.root)
    line = "reconstruct", footage, "-o", job.root, "--holdout=8", "--until=train", f"--blocks={count}", *flags
    subprocess.run([sys.executable, "-m", "longtake", *line], check=True)
    report, scores = job.report(), History.read(job.folder("train")).scores
    yardstick = yardstick or scores
    change, frame = min((ours.psnr - its.psnr, ours.frame) for ours, its in zip(scores, yardstick, strict=True))
    figures = "{seconds[train]:.0f} s|{steps:,}|{gaussians:,}|{holdout_psnr:.2f}|{holdout_ssim:.3f}".format(**report)
    rows.append((count, *figures.split("|"), f"{change:+.2f} dB, frame {frame}", report["device"]))
for each in rows:
    row(*each)
