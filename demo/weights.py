"""LoGeR checkpoints of seeded noise for tests and benchmarks, by the recipe of the test vectors."""

import zlib
from math import prod, sqrt
from pathlib import Path
from typing import Any

import numpy as np
import torch

from longtake.loger.loading import checkpoint_shapes
from longtake.loger.network import SMALL, Shape

_FIXED = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


def _centre_and_spread(name: str, shape: torch.Size) -> tuple[float, float]:
    rules = [
        (name.endswith(".gamma"), 0.3, 0.15),
        ("gate_projs" in name and name.endswith(".bias"), 0.4, 0.1),
        (name.endswith("lr_fc.bias"), 0, 2),
        (name.endswith(".bias"), 0, 0.1),
        ("token" in name or name.endswith("pos_embed"), 0, 1),
        (name.endswith(("q_norm.weight", "k_norm.weight")), 1.5, 0.3),
        (len(shape) == 1, 1, 0.3),
        (name.endswith((".w0", ".w1", ".w2")), 0, sqrt(6 / shape[1 % len(shape)])),
    ]
    gain = 0.1 if "gate_projs" in name else 0.25 if ".projects." in name or name.startswith("point_head") else 1
    return next(((c, a) for applies, c, a in rules if applies), (0, gain * sqrt(3 * shape[0] / prod(shape))))


def _tensor(salt: str, name: str, shape: torch.Size) -> torch.Tensor:
    if name in _FIXED:
        return torch.tensor(_FIXED[name]).view(shape)
    raw = np.random.PCG64(zlib.crc32(f"{salt}/{name}".encode())).random_raw((prod(shape) + 3) // 4)
    centre, spread = map(np.float32, _centre_and_spread(name, shape))
    return torch.from_numpy(raw.view("<i2")[: prod(shape)].astype(np.float32) / 32768 * spread + centre).view(shape)


def synthetic_state(variant: str = "LoGeR_star", shape: Shape = SMALL, salt: str = "any") -> dict[str, torch.Tensor]:
    shapes = checkpoint_shapes(shape, pre_norm=variant == "LoGeR")
    return {name: _tensor(salt, name, size) for name, size in shapes.items()}


def write_checkpoint(path: Path, *arguments: Any, **options: Any) -> Path:
    torch.save(synthetic_state(*arguments, **options), path)
    return path
