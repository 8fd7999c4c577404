"""The augmentations and heads that the contrastive methods share."""

from dataclasses import replace

import torch
from torch import nn
from torch_geometric.data import Data

from aug_mae.errors import InputError, require_range
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.rows import Linear, Rows
from aug_mae.ops.sparse import SparseMatrix

# A list, not a tuple, so that a rate for each of two views reads the same from YAML and Python.
ViewRates = list[float] | float


def view_rates(name: str, rates: ViewRates) -> list[float]:
    """One rate for both views, or one for each."""
    pair = list(rates) if isinstance(rates, list | tuple) else [rates, rates]
    if len(pair) != 2:
        raise InputError(f"{name} must be one rate or a list of two, got {rates!r}")
    for rate in pair:
        require_range(name, rate, 0, 1)
    return pair


class TwoViews:
    """Two copies of a graph, each without some edges and some feature columns."""

    def __init__(self, drop_edge_rate: ViewRates, drop_feature_rate: ViewRates) -> None:
        self.edge_rates = view_rates("drop_edge_rate", drop_edge_rate)
        self.feature_rates = view_rates("drop_feature_rate", drop_feature_rate)

    def __call__(self, batch: Data) -> list[tuple[Rows, Adjacency]]:
        return [
            (drop_columns(batch.features, features), batch.adjacency.drop_edges(edges))
            for edges, features in zip(self.edge_rates, self.feature_rates, strict=True)
        ]


def drop_columns(x: Rows, rate: float) -> Rows:
    if isinstance(x, SparseMatrix):
        kept = torch.rand(x.pattern.width, device=x.values.device) >= rate
        return replace(x, values=x.values * kept[x.pattern.columns])
    return x * (torch.rand_like(x[0]) >= rate)


def two_layer_head(inputs: int, hidden: int, outputs: int, *between: nn.Module) -> nn.Module:
    return nn.Sequential(Linear(inputs, hidden), *between, Linear(hidden, outputs))


def require_collection(batch: Data, method: str) -> torch.Tensor:
    """Each node's graph, for a method that contrasts whole graphs."""
    if batch.batch is None:
        raise InputError(f"{method} needs a collection of graphs. For one graph, use GRACE or DGI.")
    return batch.batch
