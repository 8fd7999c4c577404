"""Deep Graph Infomax (Velickovic et al., 2019)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.methods.base import Method


class DGI(Method):
    """Tells real nodes from nodes with shuffled features, given the graph's mean embedding."""

    def __init__(self, in_features: int, **kwargs: Any) -> None:
        super().__init__(in_features, **kwargs)
        width = self.out_features
        self.bilinear = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, width)))

    def loss(self, batch: Data) -> Tensor:
        shuffled = batch.features[torch.randperm(batch.num_nodes, device=self.device)]
        real, fake = (
            self.encode(x, batch.adjacency)[: batch.num_seeds] for x in (batch.features, shuffled)
        )
        direction = self.bilinear @ real.mean(0).sigmoid()
        return losses.discrimination(real @ direction, fake @ direction)
