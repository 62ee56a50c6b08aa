"""Sharing memory out between Gaussians and photos, and asking for less when that was too much."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from longtake.formats.cameras import Pinhole
from longtake.gpu import GB, claim_gpu_memory, release_memory, unless_memory_runs_out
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
_THRIFTS = (0.7, 0.5, 0.35, 0.25)
_TAKEN = 0.9  # with less than this share of its memory left, the plan is out of date and not too bold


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
            raise InputError(
                f"Pictures this large need {1.1 * step / GB:.1f} GB of memory, and {allowed / GB:.1f} may be used; "
                "lower --resolution, raise --memory-budget, or close other programs that use the GPU."
            )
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


def within[T](claim: Callable[[], Allowance], work: Callable[[Allowance], T], warn: Callable[[str], None]) -> T:
    """Do `work` again with less whenever memory runs out: with what is left of the card, or else with fewer splats."""
    allowance, thrifts = claim(), iter(_THRIFTS)
    while True:
        with unless_memory_runs_out():
            return work(allowance)
        release_memory()
        if (left := claim()).spare < _TAKEN * allowance.spare:
            warn("Less of the GPU's memory is free than before, so training goes on with what is left.")
            allowance = replace(left, thrift=allowance.thrift)
        elif thrift := next(thrifts, None):
            warn(f"Memory ran out, so training goes on with {thrift:.0%} of the splats.")
            allowance = replace(left, thrift=thrift)
        else:
            raise LongtakeError("Memory ran out even with a quarter of the splats; lower --resolution.")
