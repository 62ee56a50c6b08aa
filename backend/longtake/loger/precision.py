"""Which arithmetic may be coarse. Residual streams, norms, heads and the stored fast weights never are."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Precision:
    products: torch.dtype = torch.float32  # linear layers, attention and its caches
    newton_schulz: torch.dtype = torch.float32
    angles: torch.dtype = torch.float32  # of the rotary embedding, before their cosines are taken

    @classmethod
    def fast(cls, device: torch.device, round_angles: bool = True) -> "Precision":
        """What the authors' code does on this device, and so what the weights are known to work with."""
        if device.type != "cuda":
            return cls(newton_schulz=torch.bfloat16)
        half = torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
        return cls(half, torch.bfloat16, half if round_angles else torch.float32)
