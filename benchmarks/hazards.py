"""The synthetic walk as a phone might film it: how true the camera is, and what each hazard costs the picture."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import reconstruct, row
from demo.hazards import Stabilised, exposed, swing, with_figures
from demo.truth import reprojection_errors, tilt_error
from demo.walk import Walk, write_video
from longtake.formats.cameras import CameraTrack
from longtake.video.images import write_image

STRIDE, HOLDOUT = 3, 8
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--work", type=Path, default=Path("out/hazards"))
parser.add_argument("--steps", type=int, default=1000)
options = parser.parse_args()
(options.work / "masks").mkdir(parents=True, exist_ok=True)
training = (f"--stride={STRIDE}", f"--holdout={HOLDOUT}", f"--steps={options.steps}", "--max-splats=30000")


def measure(name, walk, images, *flags):
    """The camera with keyframes chosen as usual; the picture on fixed ones, so that all rows hold out the same."""
    video, job = write_video(options.work / f"{name}.mp4", images), options.work / name
    reconstruct(video, job, "--preset=draft", "--until=refine", *flags)
    track = CameraTrack.read(job)
    misses = reprojection_errors(track, walk)[~track.keyframe]
    tilt = tilt_error(track.world_from_camera, walk.world_from_camera)
    camera = f"{np.sqrt(np.mean(misses**2)):.2f} px | {misses.max():.2f} px | {tilt:.1f}°"
    row(name, camera, f"{reconstruct(video, job, '--preset=draft', *training, *flags)['holdout_psnr']:.2f}")


def crowded(count):
    """Held-out frames stay empty, so that a ghost lowers their score."""
    return zip(
        *(
            with_figures(each, walk, frame, count * (frame % (STRIDE * HOLDOUT) > 0))
            for frame, each in enumerate(clean)
        ),
        strict=True,
    )


walk, stabilised = Walk(480, 270, 120), Stabilised(480, 270, 120)
clean = [walk.image(frame) for frame in range(walk.frames)]
row("Clip", "Between keyframes, RMS", "Worst frame", "Up", "PSNR")
measure("clean", walk, clean)
measure("stabilised", stabilised, map(stabilised.image, range(stabilised.frames)))
measure("exposure swing", walk, (exposed(each, swing(frame, walk.frames)) for frame, each in enumerate(clean)))
for count in (1, 2, 3):
    images, covered = crowded(count)
    measure(f"{count} walking", walk, images)
for frame, is_covered in enumerate(covered):
    write_image(options.work / "masks" / f"{frame}.png", np.dstack([np.uint8(255) * ~is_covered] * 3))
measure("3 walking, masked", walk, images, f"--masks={options.work / 'masks'}")
