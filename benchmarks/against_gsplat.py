"""Held-out quality beside a plain gsplat loop: the same card, supplied poses, points, pictures and steps.

Each scene is a folder with video.mp4 and sparse/0, a COLMAP model whose images are named 000000.jpg and on.
"""

import argparse
import random
import shutil
import time
from pathlib import Path

import gsplat
import numpy as np
import torch

from benchmarks.common import reconstruct, row
from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.geometry.extent import neighbour_distances, scene_depth
from longtake.job.folder import Job
from longtake.job.result import Result
from longtake.splats.evaluate import fit_pose, score
from longtake.splats.photometric import photometric_loss
from longtake.splats.raster.interface import Render
from longtake.splats.views import load_views
from longtake.video.images import write_image
from longtake.video.inputs import Input
from longtake.video.sources import open_source

CUDA = torch.device("cuda")


def make_data_set(scene, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(scene / "sparse", folder / "sparse", copy_function=shutil.copyfile)
    (folder / "images").mkdir()
    source = open_source(Input.at(scene / "video.mp4"))
    for frame in source.frames():
        write_image(folder / "images" / f"{frame.index:06d}.jpg", frame.rgb(source.size), quality=100)
    return folder


class PlainGsplat:
    """The settings of the original 3DGS, with gsplat's default strategy growing for the first half."""

    def __init__(self, points, extent):
        count = len(points)
        radii = np.sqrt((neighbour_distances(points.positions, 3) ** 2).mean(1)).clip(1e-7)
        start = {
            "means": (points.positions, 1.6e-4 * extent),
            "scales": (np.log(radii)[:, None].repeat(3, 1), 5e-3),
            "quats": (np.random.default_rng(0).random((count, 4)), 1e-3),
            "opacities": (np.full(count, np.log(0.1 / 0.9)), 5e-2),
            "sh0": ((points.colors[:, None] / 255 - 0.5) / CONSTANT_HARMONIC, 2.5e-3),
            "shN": (np.zeros((count, 15, 3)), 2.5e-3 / 20),
        }
        self.extent = extent
        self.splats = torch.nn.ParameterDict(
            {name: torch.tensor(values, dtype=torch.float32, device=CUDA) for name, (values, _) in start.items()}
        )
        self.optimisers = {
            name: torch.optim.Adam([self.splats[name]], rate, eps=1e-15, fused=True)
            for name, (_, rate) in start.items()
        }

    def rasterise(self, pinhole, pose, degree=3, mode="RGB"):
        p, s = pinhole, self.splats
        calibration = torch.tensor([[[p.fx, 0, p.cx], [0, p.fy, p.cy], [0, 0, 1]]], device=CUDA)
        shapes = s["means"], s["quats"], s["scales"].exp(), s["opacities"].sigmoid(), torch.cat([s["sh0"], s["shN"]], 1)
        camera = pose.float().to(CUDA)[None], calibration, p.width, p.height
        return gsplat.rasterization(*shapes, *camera, sh_degree=degree, packed=False, render_mode=mode)

    def draw(self, pinhole, pose):
        channels, alpha, _ = self.rasterise(pinhole, pose, mode="RGB+D")
        return Render(channels[0, ..., :3].permute(2, 0, 1), channels[0, ..., 3], alpha[0, ..., 0], False, None)

    def train(self, views, pinhole, steps):
        strategy = gsplat.DefaultStrategy(refine_stop_iter=steps // 2)
        state = strategy.initialize_state(self.extent)
        decay = torch.optim.lr_scheduler.ExponentialLR(self.optimisers["means"], 0.01 ** (1 / steps))
        views = [(view.pose.camera_from_world().detach().to(CUDA), view.photo) for view in views]
        generator = random.Random(0)
        order = [view for _ in range(steps // len(views) + 1) for view in generator.sample(views, len(views))]
        for step, (pose, photo) in enumerate(order[:steps]):
            colors, _, info = self.rasterise(pinhole, pose, min(step // 1000, 3))
            strategy.step_pre_backward(self.splats, self.optimisers, state, step, info)
            photometric_loss(colors[0].permute(2, 0, 1).contiguous(), photo(pinhole))[0].backward()
            for optimiser in self.optimisers.values():
                optimiser.step()
                optimiser.zero_grad()
            decay.step()
            strategy.step_post_backward(self.splats, self.optimisers, state, step, info, packed=False)
        self.splats.requires_grad_(False)


def run_peer(name, job, steps):
    result = Result.read(job)
    pinhole, poses = result.training_pinhole, result.track.uncorrected[result.track.keyframe]
    views = load_views(job, result.track, np.flatnonzero(result.track.keyframe), CUDA, cached_photos=len(poses))
    held_out = [view for view in views if view.frame in result.report["holdout_frames"]]
    began = time.perf_counter()
    peer = PlainGsplat(result.points[0], 1.1 * np.linalg.norm(poses[:, :3, 3] - poses[:, :3, 3].mean(0), axis=1).max())
    peer.train([view for view in views if view not in held_out], pinhole, steps)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - began

    def report(label):
        pictures = ((view, peer.draw(pinhole, view.pose.camera_from_world()).srgb()) for view in held_out)
        scores = [score(view.frame, picture, view.photo(pinhole)) for view, picture in pictures]
        psnr, ssim = np.mean([(each.psnr, each.ssim) for each in scores], axis=0)
        row(name, label, f"{psnr:.2f}", f"{ssim:.3f}", f"{len(peer.splats['means']):,}", f"{seconds:.0f} s")

    report("gsplat")
    for view in held_out:
        fit_pose(view, peer.draw, pinhole, scene_depth(poses, result.points[0].positions))
    report("gsplat, held-out poses fitted")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--steps", type=int, default=7000)
    parser.add_argument("--work", type=Path, default=Path("out/against_gsplat"))
    options = parser.parse_args()
    print(torch.cuda.get_device_name())
    row("Scene", "Trainer", "PSNR", "SSIM", "Splats", "Training")
    for scene in options.scenes:
        job = Job(options.work / scene.name / "job")
        data_set = make_data_set(scene, options.work / scene.name / "input")
        ours = reconstruct(data_set, job.root, "--device=cuda", "--holdout=8", f"--steps={options.steps}")
        figures = "{holdout_psnr:.2f}|{holdout_ssim:.3f}|{gaussians:,}|{seconds[train]:.0f} s".format(**ours)
        row(scene.name, "Longtake", *figures.split("|"))
        run_peer(scene.name, job, options.steps)
