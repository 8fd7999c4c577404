"""JOAO (You et al., 2021).

Unlike the paper, it takes each pair's loss from the steps that drew it, and not from an extra
pass, and its edge perturbation only drops edges.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_range
from aug_mae.methods.base import Method
from aug_mae.methods.baselines.views import augment, require_collection, two_layer_head
from aug_mae.ops.pooling import pool

PAIRS: list[Any] = list(product(("nodes", "subgraph", "edges", "features", "none"), repeat=2))


class JOAO(Method):
    """GraphCL, with a distribution over pairs of augmentations that ascends the loss.

    Args:
        in_features: Width of the node features.
        rate: The share that an augmentation takes away.
        temperature: Temperature of the softmax.
        prior_weight: How strongly the distribution is held near uniform (gamma).
        ascent_rate: The size of its step after each epoch.
    """

    shares: Tensor
    pair_losses: Tensor

    def __init__(
        self,
        in_features: int,
        *,
        rate: float = 0.2,
        temperature: float = 0.2,
        prior_weight: float = 0.1,
        ascent_rate: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("rate", rate, 0, 1, ends="[)")
        require_range("temperature", temperature, losses.MIN_NCE_TEMPERATURE)
        require_range("prior_weight", prior_weight, 0)
        require_range("ascent_rate", ascent_rate, 0)
        self.rate, self.temperature = rate, temperature
        self.prior_weight, self.ascent_rate = prior_weight, ascent_rate
        width = self.out_features
        self.projector = two_layer_head(width, width, width, nn.ReLU())
        self.register_buffer("shares", torch.full((len(PAIRS),), 1 / len(PAIRS)))
        self.register_buffer("pair_losses", torch.zeros(2, len(PAIRS)))  # Sums and counts.

    def loss(self, batch: Data) -> Tensor:
        index, pair, views = require_collection(batch, "JOAO"), int(self.shares.multinomial(1)), []
        for kind in PAIRS[pair]:
            x, adjacency, kept = augment(batch, kind, self.rate)
            z = pool(self.encode(x, adjacency)[kept], index[kept], batch.num_graphs, self.pooling)
            views.append(self.projector(z))
        loss = losses.info_nce(views[0], views[1], self.temperature, within_views=False)
        self.pair_losses[:, pair] += torch.stack([loss.detach(), torch.ones_like(loss)])
        return loss

    def _close_epoch(self) -> None:
        super()._close_epoch()
        totals, counts = self.pair_losses
        means = torch.where(counts > 0, totals / counts, totals.sum() / counts.sum().clamp(min=1))
        gradient = means - self.prior_weight * (self.shares - 1 / len(PAIRS))
        self.shares.copy_(onto_simplex(self.shares + self.ascent_rate * gradient))
        self.pair_losses.zero_()


def onto_simplex(values: Tensor) -> Tensor:
    """The nearest distribution."""
    counts = torch.arange(1, len(values) + 1, device=values.device)
    return (values - ((values.sort(descending=True)[0].cumsum(0) - 1) / counts).max()).clamp(min=0)
