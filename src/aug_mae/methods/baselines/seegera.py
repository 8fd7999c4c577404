"""SeeGera (Li et al., 2023).

Unlike the paper, it takes one draw of the noise a step, adds that after the encoder's layers, and
scores a sample of the pairs that are not linked.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import drop_columns, two_layer_head
from aug_mae.ops.rows import Linear, to_dense

NOISE_WIDTH = 5
_LOG_SPREAD = -2.0


class SeeGera(Method):
    """A variational autoencoder of nodes and feature columns, which rebuilds edges and features.

    Args:
        in_features: Width of the node features, each taken as present if it is positive.
        edge_mask_rate: Share of the edges hidden from the encoder.
        mask_rate: Share of the feature columns hidden from it.
        kl_weight: Weight of the divergence from the standard normal, for each node.
    """

    def __init__(
        self,
        in_features: int,
        *,
        edge_mask_rate: float = 0.3,
        mask_rate: float = 0.5,
        kl_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("edge_mask_rate", edge_mask_rate, 0, 1)
        require_range("mask_rate", mask_rate, 0, 1)
        require_range("kl_weight", kl_weight, 0)
        self.edge_mask_rate, self.mask_rate, self.kl_weight = edge_mask_rate, mask_rate, kl_weight
        width = self.out_features
        self.noise = nn.Parameter(0.01 * torch.randn(NOISE_WIDTH, width))
        self.node_spread = Linear(width, width)
        self.column_encoder = two_layer_head(width, width, 2 * width, nn.Tanh())

    def loss(self, batch: Data) -> Tensor:
        edges, present = batch.adjacency, (to_dense(batch.features) > 0).to(self.noise.dtype)
        means = self.encode(
            drop_columns(batch.features, self.mask_rate), edges.drop_edges(self.edge_mask_rate)
        )
        means = means + torch.randn_like(means[:, :NOISE_WIDTH]) @ self.noise
        nodes, node_divergence = draw(means, self.node_spread(means) + _LOG_SPREAD)
        column_means, spreads = self.column_encoder(F.normalize(present, 1, 0).T @ means).chunk(
            2, 1
        )
        columns, column_divergence = draw(column_means, spreads + _LOG_SPREAD)

        targets, sources = edges.pattern.rows[~edges.is_loop], edges.pattern.columns[~edges.is_loop]
        others = torch.randint_like(sources, batch.num_nodes)
        linked, unlinked = ((nodes[targets] * nodes[ends]).sum(1) for ends in (sources, others))
        logits, is_present = nodes[: batch.num_seeds] @ columns.T, present[: batch.num_seeds]
        weights = is_present / is_present.sum().clamp(min=1)
        weights += (1 - is_present) / (1 - is_present).sum().clamp(min=1)
        features = F.binary_cross_entropy_with_logits(logits, is_present, weights, reduction="sum")
        divergence = (node_divergence + column_divergence) / batch.num_nodes
        return losses.discrimination(linked, unlinked) + features + self.kl_weight * divergence


def draw(means: Tensor, log_spreads: Tensor) -> tuple[Tensor, Tensor]:
    """A sample of each row's normal distribution, and their mean divergence from the standard."""
    spreads = log_spreads.clamp(max=5).exp()
    divergence = (means.square() + spreads.square() - 1) / 2 - log_spreads
    return means + spreads * torch.randn_like(means), divergence.sum(1).mean()
