"""From a checkpoint file to a network on a device."""

import pickle
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from longtake.gpu import triton_problem
from longtake.job.errors import InputError
from longtake.job.reading import MALFORMED
from longtake.loger.blocks import Block, Linear
from longtake.loger.fast_weights import FastWeightLayer
from longtake.loger.network import FULL, SMALL, Network, Shape
from longtake.loger.precision import Precision

_UNUSED = "to_qkv_stack.0.weight"  # every fast-weight layer of the published files has it, and nothing reads it


def load_network(path: Path, device: torch.device, precision: Precision) -> Network:
    """The file is mapped, not read: each tensor goes straight to the device, and on a CPU stays in the file."""
    network, tensors = outline(path, precision), _tensors_in(path)
    placed = {name: tensors[name].to(device).to(each.dtype) for name, each in network.state_dict().items()}
    network.load_state_dict(placed, assign=True)
    if device.type == "cuda" and precision != Precision() and not triton_problem():
        compile_layers(network)
    return network


def outline(path: Path, precision: Precision) -> Network:
    """The network that the file is for, with every tensor's shape and type but no values."""
    tensors = _tensors_in(path)
    shape = SMALL if tensors.get("register_token", torch.empty(0)).shape[-1:] == (SMALL.width,) else FULL
    pre_norm = "ttt_layers.0.pre_norm.weight" in tensors
    _check(path, tensors, checkpoint_shapes(shape, pre_norm))
    with torch.device("meta"):
        network = Network(shape, pre_norm, precision)
    for layer in network.modules():
        if isinstance(layer, Linear):
            layer.to(precision.products)
    return network.requires_grad_(False)


def checkpoint_shapes(shape: Shape, pre_norm: bool) -> dict[str, torch.Size]:
    """Every tensor that a checkpoint of this kind holds."""
    with torch.device("meta"):
        shapes = {name: each.shape for name, each in Network(shape, pre_norm, Precision()).state_dict().items()}
    stems = (name.removesuffix("to_qkv.weight") for name in shapes if name.endswith("to_qkv.weight"))
    return shapes | {stem + _UNUSED: shapes[f"{stem}to_qkv.weight"] for stem in stems}


def compile_layers(network: Network, **options: Any) -> None:
    """Fuse the work between products. Layers of one kind share their code, whatever the number of frames."""
    fused = {Block: {"before": 1, "after": 2}, FastWeightLayer: {"read": 1, "gradients": 1}}
    for layer in network.modules():
        for name, varying in fused.get(type(layer), {}).items():
            setattr(layer, name, partial(_of_any_length, torch.compile(getattr(layer, name), **options), varying))


def _of_any_length(compiled: Callable, varying: int, *arguments: Any) -> Any:
    """Only the lengths of the first `varying` arguments stay unknown: dividing by unknown widths is slow."""
    for tensor in arguments[:varying]:
        torch._dynamo.maybe_mark_dynamic(tensor, 0)
    return compiled(*arguments)


def _tensors_in(path: Path) -> dict[str, Tensor]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise InputError(f"'{path}' holds more than weights, and opening it could run code; it is refused.") from None
    except (*MALFORMED, AssertionError, AttributeError, OSError, struct.error) as error:
        if isinstance(error, (FileNotFoundError, PermissionError, IsADirectoryError)):
            raise InputError(f"The checkpoint '{path}' cannot be read: {error.strerror}.") from None
        raise InputError(f"'{path}' is not a PyTorch checkpoint, or is cut short; get it again.") from None
    state = content.get("model_state_dict", content) if isinstance(content, dict) else None
    if not isinstance(state, dict) or not all(isinstance(each, Tensor) for each in state.values()):
        raise InputError(f"'{path}' is not a LoGeR checkpoint: it is not a table of weights.")
    return {str(name).removeprefix("module."): tensor for name, tensor in state.items()}


def _check(path: Path, tensors: dict[str, Tensor], shapes: dict[str, torch.Size]) -> None:
    problems = [
        *(f"it lacks {name}" for name in shapes if name not in tensors),
        *(f"it has an unknown {name}" for name in tensors if name not in shapes),
        *(
            f"{name} has the wrong shape"
            for name, each in tensors.items()
            if each.shape != shapes.get(name, each.shape)
        ),
    ]
    if problems:
        more = f", among {len(problems)} differences" * (len(problems) > 1)
        raise InputError(f"'{path}' is not a LoGeR checkpoint: {problems[0]}{more}.")
