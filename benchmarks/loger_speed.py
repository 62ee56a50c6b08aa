"""LoGeR at full size on synthetic weights: frames a second, memory, and the fast path's error against the exact one."""

import argparse
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import row
from demo.weights import write_checkpoint
from longtake.gpu import GB, device_name
from longtake.job.recipe import LogerRecipe
from longtake.loger.budget import bytes_needed
from longtake.loger.loading import load_network
from longtake.loger.network import FULL, Memory
from longtake.loger.precision import Precision
from longtake.loger.stream import predict_all, predict_windows

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", type=torch.device, default="cuda")
parser.add_argument("--window", type=int, default=64)
parser.add_argument("--overlap", type=int, default=12)
parser.add_argument("--frames", type=int, default=532)
parser.add_argument("--long", type=int, default=5000, help="frames of the run that shows memory to be flat; 0 for none")
parser.add_argument("--bfloat16", action="store_true", help="a GPU's arithmetic, also on a CPU")
options = parser.parse_args()
device, recipe = options.device, LogerRecipe(window=options.window, overlap=options.overlap)
precision = Precision(*[torch.bfloat16] * 3) if options.bfloat16 else Precision.fast(device)
images = np.random.default_rng(0).integers(0, 256, (options.frames, 266, 476, 3), np.uint8)


def timed(name, frames, work):
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    began = time.perf_counter()
    work()
    seconds, peaks = time.perf_counter() - began, (torch.cuda.max_memory_allocated, torch.cuda.max_memory_reserved)
    memory = (f"{peak() / GB:.2f}" if device.type == "cuda" else "" for peak in peaks)
    row(name, frames, f"{seconds:.1f}", f"{frames / seconds:.2f}", *memory)


def stream(network, frames):
    deque(predict_windows(network, lambda frame: images[frame % len(images)], frames, recipe, Memory()), maxlen=0)


def speed(network):
    print(f"{device_name(device)}; the budget expects {bytes_needed(network, recipe, options.frames) / GB:.2f} GiB")
    row("Run", "Frames", "Seconds", "Frames a second", "GiB allocated", "GiB reserved")
    for name in ("Cold", "Warm"):
        timed(name, options.frames, lambda: predict_all(network, images, recipe))
    if options.long:
        timed("Streamed", options.long, lambda: stream(network, options.long))


with tempfile.TemporaryDirectory() as folder:
    checkpoint = write_checkpoint(Path(folder) / "full.pt", shape=FULL)
    speed(load_network(checkpoint, device, precision))
    two_windows = images[: 2 * recipe.window - recipe.overlap]
    fast, exact = (
        predict_all(load_network(checkpoint, device, each), two_windows, recipe) for each in (precision, Precision())
    )

row("Output", "Worst error over the largest value", "RMS error over the RMS value")
for name, expected in vars(exact).items():
    errors = getattr(fast, name) - expected
    row(
        name,
        f"{np.abs(errors).max() / np.abs(expected).max():.2%}",
        f"{np.linalg.norm(errors) / np.linalg.norm(expected):.2%}",
    )
