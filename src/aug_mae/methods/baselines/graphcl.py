"""GraphCL (You et al., 2020), with node dropping."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import augment, require_collection, two_layer_head
from aug_mae.ops.pooling import pool


class GraphCL(Method):
    """InfoNCE between two copies of each graph, each without some of its nodes.

    Args:
        in_features: Width of the node features.
        drop_node_rate: Share of nodes dropped from each copy.
        temperature: Temperature of the softmax.
    """

    def __init__(
        self,
        in_features: int,
        *,
        drop_node_rate: float = 0.2,
        temperature: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("drop_node_rate", drop_node_rate, 0, 1)
        require_range("temperature", temperature, losses.MIN_NCE_TEMPERATURE)
        self.drop_node_rate, self.temperature = drop_node_rate, temperature
        width = self.out_features
        self.projector = two_layer_head(width, width, width, nn.ReLU())

    def loss(self, batch: Data) -> Tensor:
        first, second = self.project_copy(batch), self.project_copy(batch)
        return losses.info_nce(first, second, self.temperature, within_views=False)

    def project_copy(self, batch: Data) -> Tensor:
        graph_index = require_collection(batch, "GraphCL")
        x, adjacency, kept = augment(batch, "nodes", self.drop_node_rate)
        z = self.encode(x, adjacency)
        return self.projector(pool(z[kept], graph_index[kept], batch.num_graphs, self.pooling))
