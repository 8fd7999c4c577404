"""MaskGAE (Li et al., 2023), with edge-wise masking."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_count, require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import two_layer_head
from aug_mae.nn.stack import Stack


class MaskGAE(Method):
    """Tells masked edges from random pairs, and predicts how many edges each node lost.

    Args:
        in_features: Width of the node features.
        mask_rate: Share of edges masked, both directions together.
        decoder_dim: Hidden width of the two decoders.
        degree_weight: Weight of the degree regression.
    """

    def __init__(
        self,
        in_features: int,
        *,
        mask_rate: float = 0.7,
        decoder_dim: int = 64,
        degree_weight: float = 3e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("mask_rate", mask_rate, 0, 1)
        require_count("decoder_dim", decoder_dim)
        require_range("degree_weight", degree_weight, 0)
        self.mask_rate, self.degree_weight = mask_rate, degree_weight
        self.last_width = self.out_features
        if type(self.encoder) is Stack:
            self.last_width = list(self.encoder)[-1].width
        self.edge_decoder = two_layer_head(self.last_width, decoder_dim, 1, nn.ReLU())
        self.degree_decoder = two_layer_head(self.last_width, decoder_dim, 1, nn.ReLU())

    def loss(self, batch: Data) -> Tensor:
        adjacency = batch.adjacency
        targets, sources = adjacency.pattern.rows, adjacency.pattern.columns
        pair = torch.minimum(targets, sources) * batch.num_nodes + torch.maximum(targets, sources)
        pairs, pair_index = pair.unique(return_inverse=True)
        masked = (torch.rand(len(pairs), device=self.device) < self.mask_rate)[pair_index]

        # The decoders read the last layer, also where the embedding joins all of them.
        z = self.encode(batch.features, adjacency.keep_edges(~masked, 1 - self.mask_rate))
        z = z[:, -self.last_width :]

        scored = masked & ~adjacency.is_loop & (targets < batch.num_seeds)
        targets, sources = targets[scored], sources[scored]
        starts = torch.randint_like(targets, batch.num_seeds)
        ends = torch.randint_like(targets, batch.num_nodes)
        true, false = (
            self.edge_decoder(z.index_select(0, a) * z.index_select(0, b))
            for a, b in ((targets, sources), (starts, ends))
        )
        lost = torch.bincount(targets, minlength=batch.num_seeds).to(z.dtype)
        degree_error = F.mse_loss(self.degree_decoder(z[: batch.num_seeds]).squeeze(1), lost)
        return losses.discrimination(true, false) + self.degree_weight * degree_error
