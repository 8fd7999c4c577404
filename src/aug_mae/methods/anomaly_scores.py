"""How well a trained autoencoder rebuilds each node while that node is hidden."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.masking import Mask
from aug_mae.methods.row_skipping import encode_for_loss
from aug_mae.nn.decoder import Reconstruction
from aug_mae.seeding import seeded

if TYPE_CHECKING:
    from aug_mae.methods.aug_mae import AugMAE

ROUNDS = 2
GROUPS = 5  # A round hides every node once, with one of this many groups at a time.


def when_hidden(
    model: "AugMAE", batch: Data, measure: Callable[[Reconstruction, Any], Tensor]
) -> Tensor:
    """The mean over the rounds of `measure(rebuilt features, true features)`."""
    total = None
    with model.evaluating(), seeded(model.seed, device=model.device):
        graph = model.prepare(batch)
        for _ in range(ROUNDS):
            group = torch.randperm(graph.num_nodes, device=model.device) % GROUPS
            for turn in range(GROUPS):
                mask = Mask((group == turn).to(model.token.dtype))
                hidden = mask.hidden(among_first=graph.num_seeds)
                rebuilt = model.decode(graph, mask, encode_for_loss(model, graph, mask), hidden)
                values = measure(rebuilt, graph.features[hidden])
                if total is None:
                    total = values.new_zeros(graph.num_seeds, *values.shape[1:])
                total[hidden] += values / ROUNDS
    assert total is not None
    return total.to(batch.x.device)


def rebuilt_features(model: "AugMAE", batch: Data) -> Tensor:
    return when_hidden(model, batch, lambda rebuilt, _: rebuilt.to_dense())
