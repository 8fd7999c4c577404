"""Mixing each node's code with its neighbours', for the embedding. Pretraining does not see it."""

from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.methods.learner import is_overridden
from aug_mae.nn.hops import HopStack
from aug_mae.ops.lookalikes import lookalike_means
from aug_mae.ops.pooling import smooth

if TYPE_CHECKING:
    from aug_mae.methods.base import Method


def smoothed_codes(model: "Method", graph: Data) -> Tensor:
    if (weight := own_weight(model)) is None:
        return _smooth(model, model.encode(graph.features, graph.adjacency), graph)
    stack = cast(HopStack, model.encoder)
    own, *others = stack.blocks(graph.features, graph.adjacency)
    return stack.join([weight * own, _smooth(model, torch.cat(others, dim=1), graph)])


def own_weight(model: "Method") -> float | None:
    """The option of that name, if the encoder has a block for a node's own features."""
    has_blocks = isinstance(model.encoder, HopStack) and not is_overridden(model, "encode")
    return model.own_weight if has_blocks else None


def _smooth(model: "Method", z: Tensor, graph: Data) -> Tensor:
    if (count := model.smoothing_lookalikes) and "lookalikes" not in graph:
        graph.lookalikes = lookalike_means(graph.features, count, graph.adjacency.graph_index)
    steps, share = model.smoothing_steps, model.smoothing_share
    return smooth(z, graph.adjacency, steps, share, graph.get("lookalikes"))
