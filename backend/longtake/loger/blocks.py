"""The transformer block. Attribute names are the checkpoint's.

Tokens are [n, P, D]: n frames of P tokens, D wide. Attention has H heads of size e.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

KeysAndValues = tuple[Tensor, Tensor]  # [1, T, H, e] each

_ROTARY_BASE = 100.0


class Linear(nn.Linear):
    """A layer that is loaded, and computes, at the precision of products. A plain `nn.Linear` stays float32."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.to(self.weight.dtype))


def rotary_table(positions: Tensor, head_size: int, angles: torch.dtype) -> Tensor:
    """[2, P, 1, 2, e / 4]: cosines and sines for [P, 2] rows and columns, of angles rounded to `angles`."""
    quarter = head_size // 4
    frequencies = _ROTARY_BASE ** (-torch.arange(quarter, device=positions.device) / quarter)
    turns = (positions[:, None, :, None] * frequencies).to(angles).float()
    return torch.stack([turns.cos(), turns.sin()])


def rotated(vectors: Tensor, table: Tensor) -> Tensor:
    """[n, P, H, e]: the first half of each head turns with its row, the second with its column."""
    cos, sin = table
    first, second = vectors.unflatten(-1, (2, 2, -1)).unbind(-2)
    return torch.stack([first * cos - second * sin, second * cos + first * sin], dim=-2).flatten(-3)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """[batch, T, H, e] in and out."""
    queries, keys, values = (each.transpose(1, 2) for each in (queries, keys, values))
    return scaled_dot_product_attention(queries, keys, values).transpose(1, 2)


class LayerScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.empty(width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.gamma


class Projections(nn.Module):
    def __init__(self, width: int, heads: int, normed: bool) -> None:
        super().__init__()
        self.qkv, self.proj = Linear(width, 3 * width), Linear(width, width)
        self.q_norm, self.k_norm = (nn.LayerNorm(width // heads, 1e-5) if normed else nn.Identity() for _ in "qk")


class Block(nn.Module):
    """`before` and `after` are all that happens around attention, token by token; a GPU compiles them."""

    def __init__(self, width: int, heads: int, *, scaled: bool = False, normed: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = (nn.LayerNorm(width, 1e-6) for _ in range(2))
        self.ls1, self.ls2 = (LayerScale(width) if scaled else nn.Identity() for _ in range(2))
        self.attn = Projections(width, heads, normed)
        self.mlp = nn.Sequential(OrderedDict(fc1=Linear(width, 4 * width), act=nn.GELU(), fc2=Linear(4 * width, width)))

    def within_frames(self, tokens: Tensor, rotary: Tensor | None = None) -> Tensor:
        return self.after(tokens, attend(*self.before(tokens, rotary)).reshape_as(tokens))

    def across_frames(
        self, tokens: Tensor, rotary: Tensor, earlier: KeysAndValues | None = None
    ) -> tuple[Tensor, KeysAndValues]:
        """Attends to the `earlier` keys and values too, and returns its own."""
        queries, keys, values = (each.flatten(0, 1)[None] for each in self.before(tokens, rotary))
        own = keys, values
        if earlier:
            keys, values = (torch.cat(pair, dim=1) for pair in zip(earlier, own, strict=True))
        return self.after(tokens, attend(queries, keys, values).reshape_as(tokens)), own

    def before(self, tokens: Tensor, rotary: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, [n, P, H, e] each."""
        queries, keys, values = self.attn.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1)).unbind(2)
        if rotary is not None:
            queries = rotated(self.attn.q_norm(queries.float()), rotary).to(values.dtype)
            keys = rotated(self.attn.k_norm(keys.float()), rotary).to(values.dtype)
        return queries, keys, values

    def after(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.ls1(self.attn.proj(attended))
        return tokens + self.ls2(self.mlp(self.norm2(tokens)))
