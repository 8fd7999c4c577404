"""One stack for every layer type."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from aug_mae.nn.layers import Edges, GATLayer, GCNLayer, GINLayer, Layer, LayerOptions
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.edge_list import EdgeList
from aug_mae.ops.rows import Features, as_rows

LayerType = Literal["gat", "gcn", "gin", "mlp"]

EncoderType = Literal["gat", "gcn", "gin", "mlp", "hops"]

_LAYERS = {"gat": GATLayer, "gcn": GCNLayer, "gin": GINLayer, "mlp": Layer}


class Stack(nn.Module):
    """Layers from `widths[0]` inputs through each of the other widths."""

    is_layerwise = True  # Whether `layerwise_forward` gives what `run` does.

    def __init__(
        self,
        layer_type: LayerType,
        widths: Sequence[int],
        options: LayerOptions,
        activate_last: bool = True,
        concatenate: bool = False,
    ) -> None:
        super().__init__()
        self.in_features, self.concatenate = widths[0], concatenate
        self.out_features = sum(widths[1:]) if concatenate else widths[-1]
        self.layers = nn.ModuleList(
            _LAYERS[layer_type](inputs, outputs, options, activate_last or depth < len(widths) - 1)
            for depth, (inputs, outputs) in enumerate(pairwise(widths), start=1)
        )

    def __iter__(self) -> Iterator[Layer]:
        return cast(Iterator[Layer], iter(self.layers))

    def forward(
        self,
        x: Features,
        edge_index: Tensor | Adjacency,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """Takes PyG's arguments, or the features and the adjacency of a prepared batch."""
        if isinstance(edge_index, Adjacency):
            adjacency: Edges = edge_index
        elif isinstance(x, Tensor) and torch.compiler.is_compiling():
            adjacency = EdgeList.from_edges(x, edge_index, edge_weight, edge_attr)
        else:
            assert isinstance(x, Tensor)
            adjacency = Adjacency.from_edges(
                edge_index, len(x), edge_weight, edge_attr, dtype=x.dtype
            )
            x = x if x.requires_grad else as_rows(x)
        return self.run(x, adjacency)

    def run(self, x: Features, adjacency: Edges) -> Tensor:
        return self.join(self.blocks(x, adjacency))

    def blocks(self, x: Features, adjacency: Edges) -> list[Tensor]:
        outputs: list[Tensor] = []
        x, bypassed = self.split(x)
        needed: Sequence[int] = getattr(adjacency, "needed", ())
        for to_come, layer in zip(reversed(range(len(self.layers))), self, strict=True):
            edges: Any = adjacency
            if to_come < len(needed):
                edges = edges.first(needed[to_come], len(outputs[-1]) if outputs else needed[-1])
            x = layer(x, edges)
            outputs = [*outputs, x] if self.concatenate else [x]
        blocks = outputs + bypassed
        return [block[: needed[0]] for block in blocks] if needed else blocks

    def split(self, x: Features) -> tuple[Features, list[Tensor]]:
        """What the first layer reads, and any columns that go straight to the output."""
        return x, []

    def join(self, blocks: list[Tensor]) -> Tensor:
        return torch.cat(blocks, dim=1) if len(blocks) > 1 else blocks[0]
