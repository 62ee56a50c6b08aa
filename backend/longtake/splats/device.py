"""Choosing what trains, and keeping within its memory. As a task, it runs before the long stages do."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from longtake.formats.cameras import Pinhole
from longtake.gpu import GB, NO_GPU, claim_gpu_memory, triton_problem
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task

_BYTES_PER_GAUSSIAN = 3000  # parameters, Adam's moments, the step's copies and its tile lists
_BYTES_PER_PIXEL = 600  # the loss's intermediate images
_BYTES_PER_PHOTO_PIXEL = 6  # with its reductions
_MOST_ON_GPU = 2**25  # Gaussians, so that the kernels can index a table with 32 bits
_HOST_PHOTO_BYTES = 4 * GB


def run(task: Task) -> Facts:
    task.begin("Checking the device", 0, 1)
    return {"device": choose_device(task.device, task.warn, task.recipe.train.rasteriser).type}


def choose_device(wanted: str, warn: Callable[[str], None], rasteriser: str = "triton") -> torch.device:
    problem = None if wanted == "cpu" else _cuda_problem(rasteriser)
    if problem and wanted == "cuda":
        raise InputError(f"The GPU cannot be used: {problem}.")
    if problem and torch.cuda.is_available():
        warn(f"The GPU cannot be used, so the CPU will be: {problem}.")
    return torch.device("cpu" if problem or wanted == "cpu" else "cuda")


def _cuda_problem(rasteriser: str) -> str | None:
    if not torch.cuda.is_available():
        return NO_GPU
    if problem := triton_problem():
        return problem
    if rasteriser != "gsplat":
        return None
    try:
        from gsplat.cuda._backend import _C as extension  # compiles it on first use
    except (ImportError, RuntimeError, OSError):
        extension = None
    return None if extension else "gsplat could not be built, which needs the CUDA toolkit and a C++ compiler"


@dataclass(frozen=True)
class Allowance:
    gaussians: int
    photos: int  # how many may stay on the device


def claim_memory(device: torch.device, budget_gb: float, pinhole: Pinhole) -> Allowance:
    """Cap torch's GPU allocator at the budget, or at what is free, and share that out."""
    pixels = pinhole.width * pinhole.height
    if device.type != "cuda":
        return Allowance(gaussians=2**31, photos=_HOST_PHOTO_BYTES // (_BYTES_PER_PHOTO_PIXEL * pixels))
    spare = claim_gpu_memory(budget_gb) - _BYTES_PER_PIXEL * pixels
    if spare < 0.1 * GB:
        raise InputError("There is too little GPU memory for pictures this large; lower --resolution.")
    return Allowance(
        min(int(0.75 * spare / _BYTES_PER_GAUSSIAN), _MOST_ON_GPU),
        int(0.25 * spare / (_BYTES_PER_PHOTO_PIXEL * pixels)),
    )
