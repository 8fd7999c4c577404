"""One stack for every layer type, and the smoothing and pooling of its rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, cast

import torch
from torch import Tensor, nn

from aug_mae.nn.features import Features
from aug_mae.nn.graph import Adjacency
from aug_mae.nn.layers import GATLayer, GCNLayer, GINLayer, Layer, LayerOptions

LayerType = Literal["gat", "gcn", "gin", "mlp"]
Pooling = Literal["mean", "sum", "sqrt", "max"]

OWN_SHARE = 0.2  # Of a smoothed row, at every step.

_LAYERS = {"gat": GATLayer, "gcn": GCNLayer, "gin": GINLayer, "mlp": Layer}


class Stack(nn.Module):
    """Layers from `widths[0]` inputs through each of the other widths."""

    def __init__(
        self,
        layer_type: LayerType,
        widths: Sequence[int],
        options: LayerOptions,
        *,
        activate_last: bool = True,
        concatenate: bool = False,
    ) -> None:
        super().__init__()
        self.concatenate = concatenate
        self.out_features = sum(widths[1:]) if concatenate else widths[-1]
        self.layers = nn.ModuleList(
            _LAYERS[layer_type](inputs, outputs, options, activate_last or depth < len(widths) - 1)
            for depth, (inputs, outputs) in enumerate(pairwise(widths), start=1)
        )

    def __iter__(self) -> Iterator[Layer]:
        return cast(Iterator[Layer], iter(self.layers))

    def forward(self, x: Features, adjacency: Adjacency) -> Tensor:
        outputs: list[Tensor] = []
        for layer in self:
            x = layer(x, adjacency)
            outputs = [*outputs, x] if self.concatenate else [x]
        return torch.cat(outputs, dim=1) if self.concatenate else outputs[0]


def smooth(z: Tensor, adjacency: Adjacency, steps: int) -> Tensor:
    """Personalised PageRank, as in APPNP (Gasteiger et al., 2019)."""
    smoothed = z
    for _ in range(steps):
        smoothed = (adjacency.normalised @ smoothed).lerp(z, OWN_SHARE)
    return smoothed


def pool(z: Tensor, graph_index: Tensor, num_graphs: int, how: Pooling) -> Tensor:
    """One row a graph. A graph with no rows gets zeros."""
    pooled = z.new_zeros(num_graphs, z.shape[1])
    if how == "max":
        index = graph_index[:, None].expand_as(z)
        return pooled.scatter_reduce(0, index, z, "amax", include_self=False)
    pooled = pooled.index_add(0, graph_index, z)
    if how == "sum":
        return pooled
    sizes = z.new_zeros(num_graphs).index_add(0, graph_index, z.new_ones(len(z)))
    sizes = sizes.clamp(min=1)[:, None]
    return pooled / (sizes.sqrt() if how == "sqrt" else sizes)
