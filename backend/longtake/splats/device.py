"""Choosing what trains. As a task, it runs before the long stages do."""

from collections.abc import Callable

import torch

from longtake.gpu import NO_GPU, triton_problem
from longtake.job.errors import InputError
from longtake.job.task import Facts, Task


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
