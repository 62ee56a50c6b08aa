"""Sharing memory out between Gaussians and photos, and asking for less when that was too much."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from longtake.formats.cameras import Pinhole
from longtake.gpu import GB, claim_gpu_memory, release_memory
from longtake.job.errors import InputError, LongtakeError
from longtake.job.recipe import TrainRecipe

# Parameters, moments, footprints, and the table's copy while it grows. Autograd makes more copies.
_FUSED_GAUSSIAN, _PLAIN_GAUSSIAN = 1200, 3000  # bytes
_SETTLED = 0.6  # the share of that which is needed once it has stopped growing
_STEP_PIXEL = 600  # bytes: the loss's intermediate images, and the tiles' lists
_PHOTO_PIXEL = 6  # bytes, with its reductions
_MOST_GAUSSIANS = 2**25  # so that the kernels can index a table with 32 bits
_GAUSSIANS_SHARE = 0.8  # of the memory, at most
_HOST_BYTES = 8 * GB  # unless a budget is given
_THRIFTS = (1.0, 0.7, 0.5, 0.35, 0.25)


@dataclass(frozen=True)
class Allowance:
    spare: float  # bytes, beyond what a step needs
    gaussian: int  # the bytes of one
    thrift: float = 1.0  # the share that is granted of what would seem to fit

    @classmethod
    def claim(cls, device: torch.device, recipe: TrainRecipe, pinhole: Pinhole) -> "Allowance":
        """Also caps torch's GPU allocator at the budget, or at what is free."""
        budget, is_gpu = recipe.memory_budget, device.type == "cuda"
        allowed = claim_gpu_memory(budget) if is_gpu else budget * GB or _HOST_BYTES
        step = _STEP_PIXEL * pinhole.width * pinhole.height
        if allowed < 1.1 * step:
            raise InputError("There is too little memory for pictures this large; lower --resolution.")
        return cls(allowed - step, _FUSED_GAUSSIAN if is_gpu and recipe.rasteriser == "triton" else _PLAIN_GAUSSIAN)

    def without_growth(self) -> "Allowance":
        return replace(self, gaussian=int(_SETTLED * self.gaussian))

    def gaussians(self, wanted: float = _MOST_GAUSSIANS) -> int:
        return int(self.thrift * min(wanted, _GAUSSIANS_SHARE * self.spare / self.gaussian, _MOST_GAUSSIANS))

    def photos(self, gaussians: int, pinhole: Pinhole) -> int:
        """How many may stay on the device beside those Gaussians."""
        left = max(self.thrift * self.spare - gaussians * self.gaussian, 0)
        return int(self.thrift * left / (_PHOTO_PIXEL * pinhole.width * pinhole.height))

    def holds(self, gaussians: int, photos: int, pinhole: Pinhole) -> bool:
        return self.gaussians() >= gaussians and self.photos(gaussians, pinhole) >= photos


def within[T](allowance: Allowance, work: Callable[[Allowance], T], warn: Callable[[str], None]) -> T:
    """Do `work` again with less whenever memory runs out."""
    for thrift in _THRIFTS:
        if thrift < 1:
            warn(f"Memory ran out, so training goes on with {thrift:.0%} of the splats.")
        with suppress(torch.OutOfMemoryError, MemoryError):
            return work(replace(allowance, thrift=thrift))
        release_memory()
    raise LongtakeError("Memory ran out even with a quarter of the splats; lower --resolution.")
