"""InfoGCL (Xu et al., 2021): contrastive learning whose views, encoder and mode labels choose.

The paper chooses them by information measures, and has no official code. Here they are options, to
be chosen on validation. Of its five modes, the multi-scale one is left out.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import InputError, require_choice, require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import (
    Augmentation,
    augment,
    nodes_against_graphs,
    require_collection,
    two_layer_head,
)
from aug_mae.ops.pooling import pool

Contrast = Literal["local", "global", "local-global", "hybrid"]


class InfoGCL(Method):
    """Contrasts two augmented views.

    Args:
        in_features: Width of the node features.
        views: The augmentation of each of the two. By default `nodes` for both.
        rate: The share that an augmentation takes away.
        contrast: Node with node, graph with graph, node with graph, or the last two together.
        temperature: Temperature of the softmax.
    """

    def __init__(
        self,
        in_features: int,
        *,
        views: list[Augmentation] | None = None,
        rate: float = 0.2,
        contrast: Contrast = "local",
        temperature: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        self.views: list[Augmentation] = ["nodes", "nodes"] if views is None else views
        if len(self.views) != 2:
            raise InputError(f"views must name two augmentations, got {views!r}")
        for view in self.views:
            require_choice("each of views", view, Augmentation)
        require_choice("contrast", contrast, Contrast)
        require_range("rate", rate, 0, 1, ends="[)")
        require_range("temperature", temperature, losses.MIN_NCE_TEMPERATURE)
        self.rate, self.contrast, self.temperature = rate, contrast, temperature
        width = self.out_features
        self.node_head, self.graph_head = (
            two_layer_head(width, width, width, nn.ELU()) for _ in range(2)
        )

    def loss(self, batch: Data) -> Tensor:
        views = [augment(batch, kind, self.rate) for kind in self.views]
        encoded = [(self.encode(x, adjacency), kept) for x, adjacency, kept in views]
        if self.contrast == "local":
            rows = (views[0][2] & views[1][2])[: batch.num_seeds].nonzero()[:, 0]
            first, second = (self.node_head(z[rows]) for z, _ in encoded)
            return losses.info_nce(first, second, self.temperature, within_views=True)

        index, terms = require_collection(batch, f"The contrast {self.contrast}"), []
        first, second = (
            self.graph_head(pool(z[kept], index[kept], batch.num_graphs, self.pooling))
            for z, kept in encoded
        )
        if self.contrast != "local-global":
            terms.append(losses.info_nce(first, second, self.temperature, within_views=False))
        if self.contrast != "global":
            for (z, kept), graphs in zip(encoded, (second, first), strict=True):
                terms.append(nodes_against_graphs(self.node_head(z[kept]), graphs, index[kept]) / 2)
        return torch.stack(terms).sum()
