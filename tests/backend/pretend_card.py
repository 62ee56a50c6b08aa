"""A stand-in for an NVIDIA card. Its tensors are in RAM, but it refuses what CUDA would refuse."""

from contextlib import contextmanager, nullcontext
from functools import wraps
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from longtake.gpu import GB
from longtake.splats import photometric
from longtake.splats.raster import cpu
from longtake.splats.raster.interface import Render
from longtake.splats.steps.plain import PlainSteps

CARD = torch.device("cuda", 0)

_DRIVER = {
    "is_available": True,
    "get_device_name": "Pretend card",
    "get_device_capability": (8, 9),
    "mem_get_info": (24 * GB, 24 * GB),
    "set_per_process_memory_fraction": None,
    "memory_reserved": 0,
    "max_memory_reserved": 0,
}
_INDEXING = {Tensor.__getitem__, Tensor.__setitem__}
_JOINS = {torch.cat, torch.stack}  # which, unlike arithmetic, take no single numbers from the host
_ONLY_FLOATS = {Tensor.matmul, Tensor.__matmul__, torch.matmul, torch.einsum, functional.avg_pool2d, functional.conv2d}
_WAITING = {Tensor.item, Tensor.tolist, Tensor.__bool__, Tensor.__int__, Tensor.__float__, Tensor.__index__}
_WAITING |= {Tensor.nonzero, torch.nonzero, Tensor.unique, torch.unique, Tensor.masked_select, Tensor.bincount}


class Refused(RuntimeError):
    pass


def _is_on_card(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "is_on_card", False)


def _put_on_card(found):
    with torch._C.DisableTorchFunction():
        for each in _tensors(found):
            each.untyped_storage().is_on_card = True
    return found


def _tensors(found):
    return [each for each in tree_leaves(found) if isinstance(each, Tensor)]


def _is_card(device):
    return isinstance(device, str | torch.device) and torch.device(device).type == "cuda"


def _refuse(condition, reason):
    if condition:
        raise Refused(reason)


class _Rules(TorchFunctionMode):
    is_recording = False

    def recorder(self):
        """Of CUDA graphs. It runs the work at each replay."""
        recorder = SimpleNamespace(record=lambda work: setattr(recorder, "replay", lambda: self._recorded(work)))
        return recorder

    def _recorded(self, work):
        self.is_recording = True
        result, self.is_recording = work(), False
        return result

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._moved(function, *arguments, **options)
        given = _tensors((arguments, options))
        if _is_card(options.get("device")):
            self._cross(function in (torch.tensor, torch.as_tensor))
            return _put_on_card(function(*arguments, **options | {"device": "cpu"}).clone())
        if "device" in options or not any(map(_is_on_card, given)):
            return function(*arguments, **options)
        if function == Tensor.device.__get__:
            return CARD
        if function == Tensor.is_cuda.__get__:
            return True
        if function == Tensor.copy_:
            self._cross(not all(map(_is_on_card, given)))
            return function(*arguments, **options)
        if function in _INDEXING:
            self._check_indexing(*arguments)
        else:
            self._check(function, given, options)
        return _put_on_card(function(*arguments, **options))

    def _check(self, function, given, options):
        _refuse(function in (Tensor.numpy, Tensor.__array__), "NumPy cannot read the card")
        strays = [each for each in given if not _is_on_card(each) and (each.dim() or function in _JOINS)]
        _refuse(strays, f"{function.__name__} was given tensors on both devices")
        _refuse(options.get("generator"), "the generator is the host's")
        blends = function == functional.interpolate and not options["mode"].startswith("nearest")
        _refuse((blends or function in _ONLY_FLOATS) and not given[0].is_floating_point(), "the card needs floats")
        self._cross(function in _WAITING or function == Tensor.new_tensor)

    def _check_indexing(self, tensor, index, value=None):
        parts = index if isinstance(index, tuple) else (index,)
        lists = [torch.as_tensor(each) for each in parts if isinstance(each, Tensor | np.ndarray | list)]
        _refuse(
            not _is_on_card(tensor) and any(map(_is_on_card, lists)), "the index is on the card, and its tensor not"
        )
        crosses = isinstance(value, Tensor) and _is_on_card(value) != _is_on_card(tensor)
        _refuse(crosses and lists and value.dim(), "scattered values must be on their tensor's device")
        self._cross(crosses or any(each.dtype == torch.bool or not _is_on_card(each) for each in lists))

    def _moved(self, function, tensor, *arguments, **options):
        to_card, to_host = function == Tensor.cuda, function == Tensor.cpu
        for each in (*arguments, *options.values()):
            if isinstance(each, str | torch.device | Tensor):
                to_card = _is_on_card(each) if isinstance(each, Tensor) else _is_card(each)
                to_host = not to_card
        arguments, options = tree_map(lambda each: "cpu" if _is_card(each) else each, (arguments, options))
        moved = tensor.to(*arguments, **options)
        if to_host if _is_on_card(tensor) else to_card:
            self._cross(True)
            return _put_on_card(moved.clone()) if to_card else moved.clone()
        return _put_on_card(moved) if _is_on_card(tensor) else moved

    def _cross(self, does):
        _refuse(does and self.is_recording, "a recording cannot wait for the card, or copy from the host")


def _as_kernel(work):
    """`work` runs on the host, where the card would take and give its own tensors."""

    @wraps(work)
    def run(*arguments, **options):
        if torch._C._is_torch_function_mode_enabled():  # a backward pass is outside the rules
            _refuse(not all(map(_is_on_card, _tensors((arguments, options)))), "a kernel cannot read the host")
        with torch._C.DisableTorchFunction():
            return _put_on_card(work(*arguments, **options))

    return run


def card(interprets=False):
    return nullcontext() if torch.cuda.is_available() else pretend_card(interprets)


@contextmanager
def pretend_card(interprets=False):
    """Unless it `interprets` Triton's kernels, slowly, Numba's stand in, and the plain step for the fused one."""
    from triton.runtime.interpreter import GridExecutor

    from longtake.splats.raster import gpu
    from longtake.splats.steps import fused

    with pytest.MonkeyPatch.context() as patch, _Rules() as rules:
        for name, answer in _DRIVER.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        if interprets:
            patch.setattr(GridExecutor, "__call__", _as_kernel(GridExecutor.__call__))
            patch.setattr(fused, "Recorder", rules.recorder)
        else:
            patch.setattr(photometric._Fused, "apply", _as_kernel(photometric._Fused.apply))
            patch.setattr(gpu, "rasterise", _rasterise)
            patch.setattr(fused, "FusedSteps", _steps)
        yield


def _rasterise(gaussians, camera, linear):
    render = _as_kernel(lambda *_: cpu.rasterise(gaussians, camera, linear))(gaussians.table, camera.camera_from_world)
    return Render.of(_put_on_card(render.channels()), linear, _as_kernel(render.pull))


def _steps(population, *conditions):
    population.store_by_columns()  # as the fused step does
    return PlainSteps(population, *conditions)
