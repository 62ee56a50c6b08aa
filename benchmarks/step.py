"""The time and memory of a full training step beside gsplat's, on the same million Gaussians; then our profile."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import row
from benchmarks.meter import Card
from benchmarks.plain_gsplat import PlainGsplat
from benchmarks.scenes import Scene, now, prepared
from longtake.gpu import GB, claim_gpu_memory
from longtake.job.recipe import PRESETS, Growth
from longtake.splats.gaussians import Gaussians
from longtake.splats.population import Population
from longtake.splats.poses import CorrectedPoses
from longtake.splats.trainer import Trainer

EPOCHS, KERNELS = 4, 14

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scene", type=Path, help="as for against_gsplat")
parser.add_argument("--splats", type=int, default=1_000_000)
parser.add_argument("--memory-budget", type=float, default=24, help="in GB, to cap the allocator at")
parser.add_argument("--alone", action="store_true", help="leave gsplat out")
parser.add_argument("--work", type=Path, default=Path("out/scenes"))
options = parser.parse_args()
claim_gpu_memory(options.memory_budget)
scene = Scene(prepared(options.scene, options.work))
grown = replace(
    PRESETS["standard"].train, steps=Growth.fixed(2000), splats=Growth.fixed(options.splats), least_pull=0.0
)
card = Card()
done, seconds = scene.train(grown)
card.close()
psnr, _ = scene.scores(done.gaussians, done.studio, done.views)
print(f"Grown in {seconds:.1f} s to {psnr:.2f} dB, with at most {card.most / GB:.2f} GiB of the card in use")
table, views, count = done.gaussians.table.cpu(), done.views, len(done.gaussians)
done = replace(done, gaussians=None)


def ours():
    population = Population.of(Gaussians(table.cuda()), np.zeros(count, bool), np.full(count, done.studio.unit))
    trainer = Trainer(population, views, CorrectedPoses(done.poses), done.studio, done.schedule)
    while True:
        yield trainer.teach(done.schedule.steps - 1, np.arange(len(views)))


def gsplat():
    peer = PlainGsplat(Gaussians(table.cuda()), views, scene.pinhole)
    peer.optimisers["means"].param_groups[0]["lr"] *= 0.01  # as at the end of a run
    yield from (step for step in peer.steps((EPOCHS + 1) * len(views), grows=False) if step % len(views) == 0)


print(f"{torch.cuda.get_device_name()}, {scene.pinhole.width}x{scene.pinhole.height}, {count:,} Gaussians")
row("Trainer", "A step", "Peak memory, without the photos")
for epochs in [ours] if options.alone else [ours, gsplat]:
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before, running = torch.cuda.memory_allocated(), epochs()
    next(running)
    began = now()
    for _ in range(EPOCHS):
        next(running)
    milliseconds = 1000 * (now() - began) / (EPOCHS * len(views))
    row(epochs.__name__, f"{milliseconds:.2f} ms", f"{(torch.cuda.max_memory_allocated() - before) / GB:.2f} GiB")
    del running

running = ours()
next(running)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    next(running)
row("Our kernel", "A step")
for each in sorted(profile.key_averages(), key=lambda each: -each.device_time_total)[:KERNELS]:
    row(each.key[:60], f"{each.device_time_total / len(views) / 1000:.2f} ms")
