"""A walk of any length round the synthetic campus, from video to scene: time, memory, disk and quality.

A job that is there already goes on, so a long one can be run a stage at a time with --until.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.common import row
from benchmarks.meter import metered
from demo.campus import Campus
from demo.truth import pose_errors, write_data_set
from longtake.formats.cameras import CameraTrack
from longtake.job.folder import Job, replacing
from longtake.video.keyframes import image_path

GB = 2**30

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
parser.add_argument("minutes", type=float)
parser.add_argument("--size", nargs=3, type=int, default=[1920, 1080, 30], metavar=("WIDTH", "HEIGHT", "RATE"))
parser.add_argument("--film", action="store_true", help="only render the video, on the GPU if there is one")
parser.add_argument("--true-poses", action="store_true", help="train on the keyframes of an earlier run, truly posed")
parser.add_argument("--work", type=Path, default=Path("out/campus"))
options, flags = parser.parse_known_args()
width, height, rate = options.size
campus, name = Campus(width, height, round(options.minutes * 60 * rate), rate=rate), f"{options.minutes:g}min{height}p"
footage, job = options.work / f"{name}.mp4", Job(options.work / name)

if options.film:
    options.work.mkdir(parents=True, exist_ok=True)
    with replacing(footage) as temporary:
        campus.write_video(temporary.with_suffix(".mp4"), on_gpu=bool(shutil.which("nvidia-smi"))).rename(temporary)
    sys.exit()
if not footage.exists():  # in a process of its own, which gives the card back
    subprocess.run([sys.executable, "-m", __spec__.name, "--film", *sys.argv[1:]], check=True)

truth = campus.world_from_camera
if options.true_poses:
    keyframes = np.flatnonzero(CameraTrack.read(job.root).keyframe).tolist()
    photos, footage = {each: image_path(job.folder("frames"), each) for each in keyframes}, options.work / "true"
    shutil.rmtree(footage, ignore_errors=True)
    write_data_set(footage, campus, truth, photos=photos)
    job, truth = Job(options.work / f"{name}-true"), truth[keyframes]

seconds, peaks = metered(footage, job.root, "--geometry=sfm", "--holdout=8", *flags)
report = job.report()
print(f"Synthetic campus, {campus.frames:,} frames at {width}x{height}; {report.get('device', 'no training')}")
row("Stage", "Seconds", "RAM, GiB", "GPU, GiB", "Disk, GiB")
for stage, used in peaks.items():
    row(stage, f"{report['seconds'][stage]:.1f}", *(f"{each / GB:.2f}" for each in used))
row("This command", f"{seconds:.1f}")
if "refine" in report["seconds"]:
    degrees, metres = pose_errors(CameraTrack.read(job.root).world_from_camera, truth)
    solved = "{keyframes_solved} of {keyframes} keyframes solved, with {loop_links} loop links"
    print(solved.format(**{"loop_links": 0} | report), f"and errors of {degrees:.3f}° and {metres:.3f} m")
if "train" in report["seconds"]:
    scores = "{holdout_psnr:.2f} dB, SSIM {holdout_ssim:.3f}".format(**report)
    print(f"{report['gaussians']:,} splats in {sum(report['blocks'])} blocks: {scores}")
    print("The GPU's allocator reserved at most {peak_vram_gb:.2f} GiB".format(**report))
