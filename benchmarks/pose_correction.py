"""Disturb the synthetic walk's true poses by 0.5 degrees and 1% of its depth, and see how much training removes."""

import argparse
import shutil
from pathlib import Path

from benchmarks.common import reconstruct, row
from demo.truth import disturbed, pose_errors, write_data_set
from demo.walk import Walk
from longtake.formats.cameras import CameraTrack

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `longtake reconstruct`.")
parser.add_argument("--work", type=Path, default=Path("out/pose_correction"))
options, flags = parser.parse_known_args()

walk = Walk(frames=40)
shutil.rmtree(options.work / "input", ignore_errors=True)
data_set = write_data_set(options.work / "input", walk, disturbed(walk))
report = reconstruct(data_set, options.work / "job", "--preset=draft", "--holdout=8", *flags)
track = CameraTrack.read(options.work / "job")
before, after = (pose_errors(poses, walk.world_from_camera) for poses in (track.uncorrected, track.world_from_camera))

row("RMS error", "Before", "After", "Removed")
for name, first, last in zip(("Rotation, degrees", "Position, metres"), before, after, strict=True):
    row(name, f"{first:.4f}", f"{last:.4f}", f"{1 - last / first:.0%}")
print(f"Held-out PSNR {report['holdout_psnr']:.2f} dB after {report['steps']} steps on {report['device']}.")
