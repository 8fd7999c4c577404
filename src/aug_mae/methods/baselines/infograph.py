"""InfoGraph (Sun et al., 2020)."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import nodes_against_graphs, require_collection
from aug_mae.ops.rows import Linear


class InfoGraph(Method):
    """Tells a node's own graph from the other graphs of the batch."""

    def __init__(self, in_features: int, **kwargs: Any) -> None:
        super().__init__(in_features, **kwargs)
        self.node_head = ResidualHead(self.out_features)
        self.graph_head = ResidualHead(self.out_features)

    def loss(self, batch: Data) -> Tensor:
        index = require_collection(batch, "InfoGraph")
        z = self.encode(batch.features, batch.adjacency)
        return nodes_against_graphs(
            self.node_head(z), self.graph_head(self.readout(z, batch)), index
        )


class ResidualHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.shortcut = Linear(width, width)
        self.block = nn.Sequential(
            *(m for _ in range(3) for m in (Linear(width, width), nn.ReLU()))
        )

    def forward(self, z: Tensor) -> Tensor:
        return self.block(z) + self.shortcut(z)
