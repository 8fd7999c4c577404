"""The default encoder, which keeps a node apart from its neighbours and those from theirs."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from aug_mae.errors import InputError, require_range
from aug_mae.nn.layers import Layer, LayerOptions, MeanLayer, SumLayer
from aug_mae.nn.stack import Stack
from aug_mae.ops.rows import Features, Linear, to_dense

Aggregation = Literal["mean", "sum"]

# Of the width, where each further hop's is 1.
_OWN_SHARE = 2.8
_FIRST_HOP_SHARE = 1.4
_MAX_OWN_PART = 0.8


def most_bypassed(width: int) -> int:
    return 3 * width // 4


def _divide(width: int, hops: int, own_dim: int) -> list[int]:
    shares = [_FIRST_HOP_SHARE, *[1] * (hops - 1)]
    own_part = min(own_dim / width, _MAX_OWN_PART)
    total = max(sum(shares, _OWN_SHARE), sum(shares) / (1 - own_part))
    widths = [max(1, round(width * share / total)) for share in shares]
    return [max(1, width - sum(widths)), *widths]


class HopStack(Stack):
    """Gives a block for the node itself and one for each hop, then the last `bypass` inputs.

    These share `width`, and the node's own block has at least `own_dim` if there is room.
    A linear map follows if `out_features` is another.
    """

    def __init__(
        self,
        in_features: int,
        width: int,
        out_features: int,
        hops: int,
        options: LayerOptions,
        aggregation: Aggregation = "mean",
        bypass: int = 0,
        own_dim: int = 0,
    ) -> None:
        super().__init__("mlp", [in_features], options, concatenate=True)
        self.out_features, self.bypass = out_features, bypass
        if bypass > most_bypassed(width):
            raise InputError(
                f"bypass_features is {bypass}, and a hidden_dim of {width} has room for "
                f"{most_bypassed(width)}. Lower it, or raise hidden_dim."
            )
        require_range("bypass_features", self.bypass, 0, in_features - 1)
        widths = _divide(width - self.bypass, hops, own_dim)
        hop = MeanLayer if aggregation == "mean" else SumLayer
        self.layers.append(Layer(in_features - self.bypass, widths[0], options))
        self.layers.extend(hop(inputs, outputs, options) for inputs, outputs in pairwise(widths))
        self.block_widths = [*widths, self.bypass] if self.bypass else widths
        total = sum(self.block_widths)
        self.mix = nn.Identity() if total == out_features else Linear(total, out_features, False)

    def split(self, x: Features) -> tuple[Features, list[Tensor]]:
        if not self.bypass:
            return x, []
        x = to_dense(x)
        return x[:, : -self.bypass], [x[:, -self.bypass :]]

    def join(self, blocks: list[Tensor]) -> Tensor:
        return self.mix(torch.cat(blocks, dim=1))

    def own_or_hops(self, z: Tensor, is_own: Tensor) -> Tensor:
        """`z` with only its own block in the rows `is_own`, and only the hops' in the others."""
        own, total = self.block_widths[0], sum(self.block_widths)
        if z.shape[1] != total:  # Every column then draws on every block.
            return z
        kept = z.new_zeros(2, total)
        kept[0, own : total - self.bypass] = kept[1, :own] = 1
        return z * kept.index_select(0, is_own.long())
