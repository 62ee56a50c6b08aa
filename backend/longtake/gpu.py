"""What LoGeR and training share about the device: its name, and keeping within its memory."""

import torch

GB = 2**30
NO_GPU = "PyTorch finds no NVIDIA card and driver"

_DRIVER_BYTES = 0.75 * GB  # what CUDA itself takes, outside torch's allocator
_VIEWPORT_BYTES = 1.5 * GB  # left free for Blender


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"


def claim_gpu_memory(budget_gb: float) -> float:
    """Cap torch's allocator at the budget, or at what is free, and return that in bytes."""
    free, total = torch.cuda.mem_get_info()
    allowed = max(min(budget_gb * GB - _DRIVER_BYTES, free) if budget_gb else free - _VIEWPORT_BYTES, 0.0)
    torch.cuda.set_per_process_memory_fraction(allowed / total)
    return allowed


def peak_vram_gb(device: torch.device) -> float:
    return torch.cuda.max_memory_reserved() / GB if device.type == "cuda" else 0.0
