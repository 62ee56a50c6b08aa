"""What this computer has, and what follows from that for the packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def has_nvidia_gpu() -> bool:
    """A Flatpak sees the driver but not its tools; Windows and WSL have only the tools."""
    if sys.platform == "darwin":
        return False
    if any(Path("/proc/driver/nvidia/gpus").glob("*")):
        return True
    try:
        cards = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, timeout=10, creationflags=NO_WINDOW)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return cards.returncode == 0


def disk_gb(gpu: bool) -> int:
    return 7 if gpu else 3


def torch_backends(gpu: bool) -> list[str]:
    """Values for uv's --torch-backend, in the order to try them. "" is the package index's own build.

    That one has CUDA on Linux only. Without an NVIDIA card `auto` is wrong: it takes large builds for AMD and Intel.
    """
    if (chosen := os.environ.get("UV_TORCH_BACKEND")) is not None:
        return [chosen]
    if sys.platform == "linux":
        return ["auto" if gpu else "cpu", ""]
    return ["auto" if gpu else ""]


def missing_packages(gpu: bool) -> list[str]:
    """What would otherwise take an administrator: the Visual C++ runtime, or a C compiler for Triton's launcher."""
    if sys.platform == "win32":
        return ["msvc-runtime"]
    return ["ziglang"] if gpu and not any(map(shutil.which, ("gcc", "clang"))) else []
