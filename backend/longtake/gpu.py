"""What LoGeR and training share about the device: its name, and keeping within its memory."""

import gc
import os
import re
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import torch

from longtake.job.errors import LongtakeError

GB = 2**30
NO_GPU = "PyTorch finds no NVIDIA card and driver"

_DRIVER_BYTES = 0.75 * GB  # what CUDA itself takes, outside torch's allocator
_KERNELS_BYTES = 0.25 * GB  # the part of that which comes later, as kernels are loaded and recorded
_VIEWPORT_BYTES = 1.5 * GB  # left free for Blender
_RAN_OUT = re.compile("out of memory|not enough memory|can't allocate memory|_ALLOC_FAILED")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"


def triton_problem() -> str | None:
    """What Triton lacks here, if anything. It builds a small launcher in C; on Windows it brings its own compiler."""
    if not find_spec("triton"):
        return f"the {'triton-windows' if os.name == 'nt' else 'triton'} package is not installed"
    if torch.cuda.get_device_capability() < (8, 0):
        return "Triton needs a card of the RTX 30 series or later"
    missing, chosen = [], os.environ.get("CC")  # Triton then tries no other
    if os.name != "nt" and not any(map(shutil.which, [chosen] if chosen else ["gcc", "clang"])):
        missing.append(f"a C compiler (install {chosen or 'gcc'})")
    if not (Path(sysconfig.get_path("include")) / "Python.h").is_file():
        missing.append(f"Python's headers (install python{sysconfig.get_python_version()}-dev, or use uv's Python)")
    return f"Triton needs {' and '.join(missing)}" if missing else None


def claim_gpu_memory(budget_gb: float) -> float:
    """Cap torch's allocator at the budget, or at what is free, and return that in bytes.

    Blender's room is not made out of memory that this process has already needed.
    """
    with unless_memory_runs_out():
        (free, total), peak = torch.cuda.mem_get_info(), torch.cuda.max_memory_reserved()
        free += torch.cuda.memory_reserved()
        wanted = budget_gb * GB - _DRIVER_BYTES if budget_gb else max(free - _VIEWPORT_BYTES, peak)
        allowed = max(min(wanted, free - _KERNELS_BYTES), 0.0)
        torch.cuda.set_per_process_memory_fraction(allowed / total)
        return allowed
    raise LongtakeError("The GPU's memory is full; close other programs that use it, or use --device cpu.")


@contextmanager
def unless_memory_runs_out() -> Iterator[None]:
    """As `suppress` does. The driver, cuBLAS, Triton and torch's CPU allocator have only words for that error."""
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError):
        pass
    except RuntimeError as error:
        if not _RAN_OUT.search(str(error)):
            raise


def release_memory() -> None:
    """After running out. Call it outside the handler, whose traceback holds the tensors."""
    gc.collect()
    torch.cuda.empty_cache()


def peak_vram_gb(device: torch.device) -> float:
    return torch.cuda.max_memory_reserved() / GB if device.type == "cuda" else 0.0
