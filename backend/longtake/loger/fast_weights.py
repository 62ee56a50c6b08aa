"""Test-time training: the long memory. It is a small gated network that each window reads, then trains by one step.

Rows are the T tokens of a window, D wide. There are two heads of size d.
"""

from math import expm1, log

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from longtake.loger.blocks import Linear

FastWeights = tuple[Tensor, Tensor, Tensor]  # gate [2, d, 4d], down [2, 4d, d] and up [2, d, 4d]; float32

_HEADS = 2
_EPSILON = 1e-5
CHUNK = 16_384  # rows at a time; their hidden activations would otherwise be the largest thing in memory


class FastWeightLayer(nn.Module):
    """`read` and `gradients` work token by token; a GPU compiles them."""

    def __init__(self, width: int, pre_norm: bool) -> None:
        super().__init__()
        size = width // _HEADS
        self.w0, self.w2 = (nn.Parameter(torch.empty(_HEADS, size, 4 * size)) for _ in range(2))
        self.w1 = nn.Parameter(torch.empty(_HEADS, 4 * size, size))
        self.pre_norm = nn.RMSNorm(width, _EPSILON) if pre_norm else nn.Identity()
        self.to_qkv, self.c_proj = Linear(width, 3 * width, bias=False), Linear(width, width, bias=False)
        self.lr_fc = nn.Linear(width, 3 * _HEADS)
        self.o_norm = nn.RMSNorm(size, _EPSILON)

    @property
    def untrained(self) -> FastWeights:
        return self.w0, self.w1, self.w2

    def forward(self, rows: Tensor, weights: FastWeights) -> Tensor:
        """[T, D] what the memory says about each row."""
        matrices = self._for_products(weights)
        return torch.cat([self.read(chunk, *matrices) for chunk in _chunks(rows)])

    def trained(self, rows: Tensor, weights: FastWeights, base_rate: float, dtype: torch.dtype) -> FastWeights:
        """The weights after one orthogonalised step, with their columns as long as before."""
        matrices, offset = self._for_products(weights), rows.new_full((), log(expm1(base_rate)))
        total = sum(self.gradients(chunk, offset, *matrices) for chunk in _chunks(rows))
        assert isinstance(total, Tensor)
        gate, down, up = newton_schulz(total.flatten(0, 1).to(dtype)).view_as(total)
        return _stepped(weights[0], gate), _stepped(weights[1], down.mT), _stepped(weights[2], up)

    def read(self, rows: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
        (queries,) = self._project(self.pre_norm(rows), slice(0, rows.shape[1]))
        gate, up = (_unit(queries) @ gate_up).chunk(2, dim=-1)
        return self.c_proj(self.o_norm(((silu(gate) * up) @ down).float()).transpose(0, 1).flatten(1))

    def gradients(self, rows: Tensor, offset: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
        """[3, 2, d, 4d] of the dot product of each value with the output for its key; `down`'s is transposed."""
        rows = self.pre_norm(rows)
        keys, values = self._project(rows, slice(rows.shape[1], None))
        keys = _unit(keys)
        rates = softplus(self.lr_fc(rows) + offset).T.reshape(3, _HEADS, -1, 1)
        gate, up = (keys @ gate_up).chunk(2, dim=-1)  # [2, T, 4d] each
        wanted, opening = values @ down.mT, gate.sigmoid()
        factors = (
            (keys, wanted * up * opening * (1 + gate * (1 - opening))),
            (values, silu(gate) * up),
            (keys, wanted * silu(gate)),
        )
        sums = [(rate * left).to(right).mT @ right for rate, (left, right) in zip(rates, factors, strict=True)]
        return torch.stack(sums).float()

    def _project(self, rows: Tensor, outputs: slice) -> Tensor:
        """[parts, 2, T, d] those of the queries, keys and values that `outputs` of the layer hold."""
        weight = self.to_qkv.weight[outputs]
        return silu(rows.to(weight) @ weight.T).unflatten(1, (-1, _HEADS, rows.shape[1] // _HEADS)).permute(1, 2, 0, 3)

    def _for_products(self, weights: FastWeights) -> tuple[Tensor, Tensor]:
        gate, down, up = (each.to(self.to_qkv.weight) for each in weights)
        return torch.cat([gate, up], dim=-1), down


def newton_schulz(matrices: Tensor) -> Tensor:
    """[B, rows, columns], no taller than wide, with every singular value brought near 1."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        square = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (-4.7750 * square + (2.0315 * square) @ square) @ matrices
    return matrices


def _chunks(rows: Tensor) -> tuple[Tensor, ...]:
    return rows.tensor_split(-(-len(rows) // CHUNK))


def _unit(vectors: Tensor) -> Tensor:
    return (vectors / (vectors.float().norm(dim=-1, keepdim=True) + _EPSILON)).to(vectors)


def _stepped(weights: Tensor, step: Tensor) -> Tensor:
    moved = weights + step
    return moved * (weights.norm(dim=1, keepdim=True) / (moved.norm(dim=1, keepdim=True) + _EPSILON))
