"""Edits of a finished job, before and after `longtake retrain`: how well the rest heals, and what comes back.

Without --input, the job is of the synthetic walk. Other footage should circle a subject.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from benchmarks.common import reconstruct, row
from demo.truth import write_data_set
from demo.walk import Walk
from longtake.formats.harmonics import CONSTANT_HARMONIC
from longtake.formats.splats import Splats
from longtake.geometry.extent import camera_distances, neighbour_distances
from longtake.job.folder import Job
from longtake.job.recipe import PRESETS
from longtake.job.result import Result
from longtake.job.settings import Settings
from longtake.splats.evaluate import fit_poses
from longtake.splats.gaussians import Gaussians
from longtake.splats.render import studio_of
from longtake.splats.retraining.command import retrain
from longtake.splats.retraining.shot import published_views
from longtake.splats.studio import to_image
from longtake.video.images import write_image

CPU, GREY, RAISED = torch.device("cpu"), np.full(3, 0.2), 25  # new views look down by so many degrees more
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--work", type=Path, default=Path("out/retraining"))
parser.add_argument("--input", type=Path)
parser.add_argument("--only", default="", help="How the names of the edits to try begin")
parser.add_argument("--retraining-steps", type=int, default=0)
parser.add_argument("--reuse", action="store_true", help="Take the job that --work already holds")
options, flags = parser.parse_known_args()  # the others go to `longtake reconstruct`

job = Job(options.work / "job")
if not options.reuse:
    if not options.input:
        walk = Walk(256, 144, frames=48, distortion=0.0)
        shutil.rmtree(options.work / "walk", ignore_errors=True)
        options.input = write_data_set(options.work / "walk", walk, walk.world_from_camera, 100)
    reconstruct(
        options.input, job.root, "--preset=draft", "--resolution=256", "--holdout=6", "--max-splats=20000", *flags
    )
result = Result.read(job, needs_splats=True)
(files,), pinhole, studio = result.splats, result.training_pinhole, studio_of(result, 0, CPU)


def load(folder):
    """All blocks as one table, and the block of each row."""
    tables = [Gaussians.from_splats(Splats.read(folder / path.name), CPU).table for path in files]
    return Gaussians(torch.cat(tables)), np.repeat(np.arange(len(files)), [len(each) for each in tables])


def save(folder, gaussians, blocks):
    folder.mkdir(exist_ok=True)
    for block, path in enumerate(files):
        Gaussians(gaussians.table[blocks == block]).to_splats().write(folder / path.name)


def retrained(gaussians, blocks, is_guarded=True):
    """Unguarded, the job takes the edited splats for its own, and so sees no edit."""
    save(options.work / "edited", gaussians, blocks)
    source = job if is_guarded else Job(shutil.copytree(job.root, options.work / "unguarded", dirs_exist_ok=True))
    if not is_guarded:
        save(source.root, gaussians, blocks)
    retrain(source, options.work / "edited", options.work / "out", Settings(steps=options.retraining_steps), id)
    return load(options.work / "out")[0]


def subject_of(poses):
    """The point that the cameras look at, and how far from it they are."""
    across = np.eye(3) - poses[:, :3, 2:3] * poses[:, None, :3, 2]
    centre = np.linalg.solve(across.sum(0), (across @ poses[:, :3, 3:]).sum(0))[:, 0]
    return centre, np.median(np.linalg.norm(poses[:, :3, 3] - centre, axis=1))


def raised(pose):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(-RAISED * pose[:3, 0], degrees=True).as_matrix()
    turn[:3, 3] = centre - turn[:3, :3] @ centre
    return turn @ pose


original, blocks = load(job.root)
frames = np.array(result.report["holdout_frames"])
views = published_views(job, result, frames, PRESETS["draft"].train, len(frames), CPU)
held_out = fit_poses(original, views, studio, pinhole).world_from_camera()
centre, distance = subject_of(held_out)
poses, gains = [*held_out, *map(raised, held_out)], 2 * [view.gain for view in views]
photos, is_new = torch.stack([view.photo(pinhole) for view in views]), np.arange(len(poses)) >= len(views)


def pictures(gaussians, studio=studio, background=GREY, gains=gains):
    renders = (studio.draw(gaussians, pinhole, torch.from_numpy(np.linalg.inv(pose))) for pose in poses)
    return torch.stack([each.srgb(background, gain).clamp(0, 1) for each, gain in zip(renders, gains, strict=True)])


def shares(gaussians, is_chosen):
    """[V, H, W] how much of each pixel the chosen rows make."""
    painted = Gaussians(gaussians.table[:, :14].clone())
    painted.harmonics[:, 0] = torch.from_numpy((is_chosen - 0.5) / CONSTANT_HARMONIC)[:, None]
    return pictures(painted, replace(studio, linear=False), None, [None] * len(poses))[:, 0]


def psnr(shown, is_scored):
    return f"{-10 * (shown[~is_new] - photos).square().mean(1)[is_scored[~is_new]].mean().log10():.2f}"


def come_back(before, edited, after, is_affected):
    """How far the affected pixels have gone from the edited picture back to the first, in held-out and new views."""
    lost, regained = ((each - edited) * is_affected[:, None] for each in (before, after))
    return ", ".join(f"{(lost * regained)[v].sum() / lost[v].square().sum():.1%}" for v in (~is_new, is_new))


def measure(name, thinned=None, thing=None, change=None, start=original):
    """`thinned` rows are filtered out. Those of the `thing` are removed, unless a `change` is made to them."""
    if not name.startswith(options.only):
        return
    nothing = np.zeros(len(start), bool)
    thinned, chosen = (nothing if each is None else each for each in (thinned, thing))
    changed, is_kept = Gaussians(start.table.clone()), ~thinned if change else ~thinned & ~chosen
    if change:
        change(changed, chosen)
    edited, began = Gaussians(changed.table[is_kept]), time.perf_counter()
    scenes = [start, edited, retrained(edited, blocks[is_kept])]
    seconds = time.perf_counter() - began
    scenes += [retrained(edited, blocks[is_kept], is_guarded=False)] if chosen.any() else []
    shown, share = list(map(pictures, scenes)), torch.maximum(shares(start, chosen), shares(changed, chosen))
    backs = [come_back(*shown[:2], each, share > 0.5) for each in shown[2:]] if chosen.any() else ["", ""]
    scores = [psnr(each, share < 0.05) for each in shown[:3]]
    row(name, f"{1 - is_kept.mean():.0%}", *scores, *backs, f"{seconds:.0f} s")
    columns = np.linspace(0, len(poses) - 1, 6).astype(int)[1:-1]
    sheet = torch.cat([torch.cat(list(each[columns]), 2) for each in shown], 1)
    write_image(options.work / f"{name}.png", to_image(sheet))


def lift(gaussians, rows):
    gaussians.means[rows] += torch.tensor([0.3, 0, 0.1]) * float(distance)


def redden(gaussians, rows):
    gaussians.harmonics[rows, 0, 0] += 0.3 / CONSTANT_HARMONIC


def outliers(values):
    return values / reach > np.quantile(values / reach, 0.97)


places = original.means.numpy()
reach, opacities = camera_distances(held_out, places), original.opacity_logits.sigmoid().numpy()
subject = np.linalg.norm(places - centre, axis=1) < 0.22 * distance
outside = np.abs(places - centre).max(1) > 0.35 * distance
row("Edit", "Removed", "Original", "Edited", "Retrained", "Comes back", "Unguarded", "Time")
measure("None")
measure("Opacity under 0.1", opacities < 0.1)
measure("Opacity under 0.5", opacities < 0.5)
measure("The largest", outliers(original.log_scales.amax(1).exp().numpy()))
measure("The loneliest", outliers(neighbour_distances(places, 8).mean(1)))
measure("Subject removed", thing=subject)
measure("Cropped to the subject", thing=outside)
measure("Cropped, and opacity under 0.5", opacities < 0.5, outside)
measure("Subject moved", thing=subject, change=lift)
measure("Subject reddened", thing=subject, change=redden)
if not options.only or options.only.startswith("Again"):
    once = retrained(original, blocks)
    measure("Again, opacity under 0.5", once.opacity_logits.numpy() < 0, start=once)
    measure("Again, subject removed", thing=subject, start=once)
    measure("Again, subject reddened", thing=subject, change=redden, start=once)
