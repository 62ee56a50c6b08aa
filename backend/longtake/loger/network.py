"""The network: an encoder for each frame, a decoder for each window, and three output branches.

Attribute names are the checkpoint's. A frame is h by w patches.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from longtake.job.recipe import LogerRecipe
from longtake.loger.blocks import Block, KeysAndValues, Linear, rotary_table
from longtake.loger.fast_weights import FastWeightLayer, FastWeights
from longtake.loger.precision import Precision
from longtake.loger.windows import PATCH

Grid = tuple[int, int]  # h, w

SPECIAL_TOKENS = 6  # before each frame's patches in the decoder: five registers, and its role in the window
_POSITIONS = 37  # along each side of the encoder's table


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    encoder_blocks: int
    decoder_blocks: int  # fast weights follow the even ones
    sliding_after: tuple[int, ...]  # the decoder blocks that attention to the previous window follows
    branch_blocks: int


FULL = Shape(1024, 16, 24, 36, (10, 18, 26, 34), 5)
SMALL = Shape(64, 4, 2, 6, (2, 4), 2)  # of the test vectors


@dataclass
class Memory:
    """All that one window leaves to the next, by layer."""

    fast_weights: dict[int, FastWeights] = field(default_factory=dict)  # absent while they are the checkpoint's
    caches: dict[int, KeysAndValues] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for layer in (*self.fast_weights.values(), *self.caches.values()) for each in layer)


@dataclass(frozen=True)
class Outputs:
    rotations: Tensor  # [n, 3, 3] not yet orthogonal
    translations: Tensor  # [n, 3]
    local_points: Tensor  # [n, H, W, 3]
    conf: Tensor  # [n, H, W]


def _tokens(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


class Stack(nn.ModuleList):
    def __init__(self, count: int, shape: Shape, **options: bool) -> None:
        super().__init__(Block(shape.width, shape.heads, **options) for _ in range(count))

    def each(self) -> list[Block]:
        return cast(list[Block], list(self))

    def forward(self, tokens: Tensor, rotary: Tensor | None = None) -> Tensor:
        for block in self.each():
            tokens = block.within_frames(tokens, rotary)
        return tokens


class Encoder(nn.Module):
    """DINOv2 with four registers."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.cls_token, self.register_tokens = _tokens(1, 1, width), _tokens(1, 4, width)
        self.pos_embed = _tokens(1, 1 + _POSITIONS**2, width)
        self.patch_embed = _named(proj=nn.Conv2d(3, width, PATCH, PATCH))
        self.blocks = Stack(shape.encoder_blocks, shape, scaled=True)
        self.norm = nn.LayerNorm(width, 1e-6)

    def positions(self, grid: Grid) -> Tensor:
        """[h w, D]"""
        table = self.pos_embed[0, 1:].T.unflatten(1, (_POSITIONS, _POSITIONS))[None]
        return interpolate(table, grid, mode="bicubic", antialias=True)[0].flatten(1).T

    def forward(self, images: Tensor, positions: Tensor) -> Tensor:
        """From [n, H, W, 3] to [n, h w, D]."""
        # As a product, which unlike a convolution is float32 on every GPU.
        patches = images.unfold(1, PATCH, PATCH).unfold(2, PATCH, PATCH).flatten(3).flatten(1, 2)
        weight, bias = self.patch_embed.parameters()
        tokens = nn.functional.linear(patches, weight.flatten(1), bias) + positions
        special = torch.cat([self.cls_token + self.pos_embed[:, :1], self.register_tokens], dim=1)
        tokens = self.blocks(torch.cat([special.expand(len(images), -1, -1), tokens], dim=1))
        return self.norm(tokens[:, special.shape[1] :])


class Branch(nn.Module):
    def __init__(self, shape: Shape, outputs: int) -> None:
        super().__init__()
        self.projects, self.linear_out = Linear(2 * shape.width, shape.width), Linear(shape.width, outputs)
        self.blocks = Stack(shape.branch_blocks, shape)

    def forward(self, decoded: Tensor, rotary: Tensor) -> Tensor:
        """[n, h w, outputs]"""
        return self.linear_out(self.blocks(self.projects(decoded).float(), rotary)[:, SPECIAL_TOKENS:]).float()


class CameraHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

        def layer() -> nn.Linear:
            return nn.Linear(width, width)

        self.res_conv = nn.ModuleList(
            _named(res_conv1=layer(), a=nn.ReLU(), res_conv2=layer(), b=nn.ReLU(), res_conv3=layer(), c=nn.ReLU())
            for _ in range(2)
        )
        self.more_mlps = nn.Sequential(layer(), nn.ReLU(), layer(), nn.ReLU())
        self.fc_rot, self.fc_t = nn.Linear(width, 9), nn.Linear(width, 3)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        for residual in self.res_conv:
            patches = patches + residual(patches)
        frames = self.more_mlps(patches.mean(1))
        return nn.functional.normalize(self.fc_rot(frames).view(-1, 3, 3), dim=2), self.fc_t(frames)


class Network(nn.Module):
    def __init__(self, shape: Shape, pre_norm: bool, precision: Precision) -> None:
        """`pre_norm` tells LoGeR, which has it, from LoGeR_star."""
        super().__init__()
        self.shape, self.precision, self.published_merge = shape, precision, "none" if pre_norm else "se3"
        width, trained, sliding = shape.width, shape.decoder_blocks // 2, len(shape.sliding_after)
        self.image_mean, self.image_std = _tokens(1, 3, 1, 1), _tokens(1, 3, 1, 1)
        self.encoder = Encoder(shape)
        self.register_token = _tokens(1, 1, SPECIAL_TOKENS - 1, width)
        self.pe_token_0, self.pe_token_1, self.pe_token_2 = (_tokens(1, 1, 1, width) for _ in range(3))
        self.decoder = Stack(shape.decoder_blocks, shape, scaled=True, normed=True)
        self.ttt_layers = nn.ModuleList(FastWeightLayer(width, pre_norm) for _ in range(trained))
        self.ttt_gate_projs = nn.ModuleList(nn.Linear(width, 1) for _ in range(trained))
        self.swa_layers = Stack(sliding, shape, scaled=True, normed=True)
        self.swa_gate_projs = nn.ModuleList(nn.Linear(width, 1) for _ in range(sliding))
        self.point_decoder, self.point_head = Branch(shape, width), _named(proj=nn.Linear(width, 3 * PATCH**2))
        self.conf_decoder, self.conf_head = Branch(shape, width), _named(proj=nn.Linear(width, PATCH**2))
        self.camera_decoder, self.camera_head = Branch(shape, width // 2), CameraHead(width // 2)

    @property
    def device(self) -> torch.device:
        return self.image_mean.device

    def rotary(self, grid: Grid) -> Tensor:
        patches = torch.cartesian_prod(*(torch.arange(1, side + 1, device=self.device) for side in grid))
        positions = torch.cat([patches.new_zeros(SPECIAL_TOKENS, 2), patches])
        return rotary_table(positions, self.shape.width // self.shape.heads, self.precision.angles)

    def encode(self, images: Tensor, positions: Tensor) -> Tensor:
        """From uint8 [n, H, W, 3] to [n, h w, D]."""
        return self.encoder((images / 255 - self.image_mean.flatten()) / self.image_std.flatten(), positions)

    def decode(
        self,
        encoded: Tensor,
        rotary: Tensor,
        recipe: LogerRecipe,
        memory: Memory,
        learns: bool,
        on_block: Callable[[int], None],
    ) -> Tensor:
        """[n, P, 2 D]. It replaces `memory` layer by layer; without `learns`, the fast weights are forgotten."""
        tokens = earlier = self._with_special_tokens(encoded, recipe)
        for index, block in enumerate(self.decoder.each()):
            earlier = tokens
            tokens = block.across_frames(tokens, rotary)[0] if index % 2 else block.within_frames(tokens, rotary)
            if recipe.test_time_training and index % 2 == 0:
                tokens = self._remember_all(index // 2, tokens, recipe, memory, learns)
            if recipe.sliding_attention and index in self.shape.sliding_after:
                tokens = self._remember_last(self.shape.sliding_after.index(index), tokens, rotary, memory)
            on_block(index)
        return torch.cat([each.to(self.precision.products) for each in (earlier, tokens)], dim=2)

    def outputs(self, decoded: Tensor, rotary: Tensor, grid: Grid) -> Outputs:
        slopes, log_depth = _pixels(self.point_head(self.point_decoder(decoded, rotary)), grid).split([2, 1], dim=3)
        depth = log_depth.exp()
        conf = _pixels(self.conf_head(self.conf_decoder(decoded, rotary)), grid).squeeze(3)
        rotations, translations = self.camera_head(self.camera_decoder(decoded, rotary))
        return Outputs(rotations, translations, torch.cat([slopes * depth, depth], dim=3), conf)

    def _with_special_tokens(self, encoded: Tensor, recipe: LogerRecipe) -> Tensor:
        """A frame's role follows the configured window, however many frames this one has."""
        frames = torch.arange(len(encoded), device=self.device)[:, None, None]
        later = torch.where(frames < recipe.window - recipe.overlap, self.pe_token_1[0], self.pe_token_2[0])
        roles = torch.where(frames < recipe.overlap, self.pe_token_0[0], later)
        return torch.cat([self.register_token[0].expand(len(encoded), -1, -1), roles, encoded], dim=1)

    def _remember_all(self, index: int, tokens: Tensor, recipe: LogerRecipe, memory: Memory, learns: bool) -> Tensor:
        layer, rows = self.ttt_layers[index], tokens.flatten(0, 1)
        assert isinstance(layer, FastWeightLayer)
        weights = memory.fast_weights.pop(index, layer.untrained)
        if learns:
            memory.fast_weights[index] = layer.trained(rows, weights, recipe.base_rate, self.precision.newton_schulz)
        return tokens.addcmul(silu(self.ttt_gate_projs[index](tokens)), layer(rows, weights).view_as(tokens))

    def _remember_last(self, index: int, tokens: Tensor, rotary: Tensor, memory: Memory) -> Tensor:
        block = self.swa_layers.each()[index]
        recalled, (keys, values) = block.across_frames(tokens, rotary, memory.caches.pop(index, None))
        memory.caches[index] = keys, values.contiguous()  # as a view, it would keep the queries too
        return tokens.addcmul(silu(self.swa_gate_projs[index](recalled)), recalled)


def _pixels(patches: Tensor, grid: Grid) -> Tensor:
    """From [n, h w, 196 C] to [n, H, W, C]."""
    tiles = patches.view(len(patches), *grid, -1, PATCH, PATCH)
    return tiles.permute(0, 1, 4, 2, 5, 3).flatten(3, 4).flatten(1, 2)
