"""Compile every Triton kernel, as the product launches it, for the given compute capabilities. It needs no GPU."""

import importlib
import pkgutil
import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from longtake.splats.kernels import gpu
from longtake.splats.kernels.footprints import lens_of
from longtake.splats.kernels.gpu import update
from longtake.splats.steps import fused
from toy_scene import PINHOLE, trainer


def launch_everything():
    fused.Recorder = object
    t = trainer("standard")
    steps = fused.FusedSteps(t.population, t.studio, t.schedule.recipe)
    steps._room.sizes = 64, 64
    for pinhole in (PINHOLE, PINHOLE.resized(1920, 1080), PINHOLE.resized(3840, 2160)):
        steps._photo = torch.empty(3, pinhole.height, pinhole.width, dtype=torch.uint8)
        steps._mask = steps._photo[0].bool()
        plan = fused._Plan(pinhole, 59, True, (0, 0))
        steps._step(plan)
    lens = lens_of(t.studio.camera(PINHOLE, torch.eye(4)))
    update.differentiate(t.population.table, torch.eye(4), lens, True, torch.empty(1), torch.empty(1))


def compiled_for(capability):
    """The kernels, by name and hash. Launches compile and do no more."""
    target, kernels = GPUTarget("cuda", capability, 32), {}
    card = {"get_current_device": lambda: capability, "get_current_stream": int, "get_current_target": lambda: target}
    triton.runtime.driver.set_active(SimpleNamespace(**card))

    def launcher(function, grid):
        def launch(*arguments, **options):
            kernel = function.warmup(*arguments, grid=grid, **options)
            kernels[function.fn.__module__, kernel.name, kernel.hash] = kernel

        return launch

    triton.JITFunction.__getitem__ = launcher
    launch_everything()
    return kernels


if __name__ == "__main__":
    modules = [importlib.import_module(f"{gpu.__name__}.{each.name}") for each in pkgutil.iter_modules(gpu.__path__)]
    defined = {(m.__name__, name) for m in modules for name, f in vars(m).items() if isinstance(f, triton.JITFunction)}
    for capability in map(int, sys.argv[1:]):
        kernels = compiled_for(capability)
        assert {key[:2] for key in kernels} == defined
        for kernel in kernels.values():
            assert kernel.asm["cubin"]
            assert kernel.metadata.shared <= 48 * 1024
            print(f"sm_{capability} {kernel.name}")
