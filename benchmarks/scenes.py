"""Scenes for comparing trainers: the same pictures, poses and points on the GPU, and one way to score."""

import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from longtake.formats.cameras import CameraTrack
from longtake.formats.points import Points
from longtake.geometry.seeds import Seeds, seeds_file
from longtake.job import arrays
from longtake.job.folder import Job, points_file
from longtake.splats.evaluate import fit_poses, score
from longtake.splats.fitting import fit
from longtake.splats.views import load_views
from longtake.video.images import write_image
from longtake.video.inputs import Input
from longtake.video.sources import open_source

CUDA = torch.device("cuda")
HOLDOUT = 8


def now():
    torch.cuda.synchronize()
    return time.perf_counter()


def prepared(folder, work):
    """A job up to its seeds, from video.mp4 and sparse/0, whose images are named 000000.jpg and on; or else by SfM."""
    footage, job = folder / "video.mp4", Job(work / folder.name / "job")
    if "seed" in job.finished():
        return job
    if (folder / "sparse").is_dir():
        source, footage = open_source(Input.at(footage)), work / folder.name / "input"
        shutil.copytree(folder / "sparse", footage / "sparse", copy_function=shutil.copyfile, dirs_exist_ok=True)
        (footage / "images").mkdir(exist_ok=True)
        for frame in source.frames():
            write_image(footage / "images" / f"{frame.index:06d}.jpg", frame.rgb(source.size), quality=100)
    command = sys.executable, "-m", "longtake", "reconstruct", footage, "-o", job.root, "--until=seed", "--geometry=sfm"
    subprocess.run(command, check=True, capture_output=True)
    return job


@dataclass
class Scene:
    job: Job

    def __post_init__(self):
        track, self.facts = CameraTrack.read(self.job.folder("refine")), self.job.facts()
        self.pinhole = track.pinhole.resized(*self.facts["training_size"])
        self.frames, self.track = np.flatnonzero(track.keyframe), track
        self.points = Points.read(self.job.folder("refine") / points_file(0))

    def views(self):
        """Decoded, and on the GPU. No trainer's time includes that."""
        return load_views(self.job, self.track, self.frames, self.pinhole, len(self.frames), CUDA)

    def train(self, recipe):
        """Longtake's result and seconds, from the sparse seeds on: stereo and exposures are timed too."""
        views, seeds = self.views(), arrays.load(self.job.folder("seed") / seeds_file(0), Seeds)
        began = now()
        done = fit(views, seeds, self.pinhole, replace(recipe, holdout=HOLDOUT), self.facts, CUDA, lambda done: None)
        return done, now() - began

    def scores(self, gaussians, studio, views, fits_poses=True):
        """Held-out PSNR and SSIM, with each view's pose and three gains fitted to the frozen splats."""
        views, found = views[::HOLDOUT], []
        poses = np.linalg.inv([view.world_from_camera for view in views])
        if fits_poses:
            poses = fit_poses(gaussians, views, studio, self.pinhole).camera_from_world()
        for view, pose in zip(views, poses, strict=True):
            picture = studio.draw(gaussians, self.pinhole, torch.from_numpy(pose)).srgb(gain=view.gain).clamp(0, 1)
            photo = view.photo(self.pinhole)
            gains = (picture * photo).sum((1, 2), keepdim=True) / picture.square().sum((1, 2), keepdim=True)
            found.append(score(view.frame, picture * gains, photo))
        return np.mean([(each.psnr, each.ssim) for each in found], axis=0)
