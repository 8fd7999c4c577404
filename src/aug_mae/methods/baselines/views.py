"""The augmentations and heads that the contrastive methods share."""

from dataclasses import replace
from typing import Literal

import torch
from torch import nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import InputError, require_range
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.pooling import smooth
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


Augmentation = Literal["none", "nodes", "subgraph", "edges", "features", "columns"]


def augment(batch: Data, kind: Augmentation, rate: float) -> tuple[Rows, Adjacency, torch.Tensor]:
    """Features, edges and which nodes remain, once a share `rate` of one kind of thing is lost.

    `subgraph` keeps the nodes nearest to a random one of each graph. `features` zeroes whole rows.
    """
    x, adjacency, device = batch.features, batch.adjacency, batch.edge_index.device
    kept = torch.rand(batch.num_nodes, device=device) >= rate
    if kind == "subgraph":
        kept = _nearest_to_a_root(batch, 1 - rate)
    if kind in ("nodes", "subgraph"):
        is_inside = kept[adjacency.pattern.rows] & kept[adjacency.pattern.columns]
        return x, adjacency.keep_edges(is_inside, (1 - rate) ** 2), kept
    if kind == "features" and isinstance(x, SparseMatrix):
        x = replace(x, values=x.values * kept[x.pattern.rows])
    elif kind == "features":
        x = x * kept[:, None]
    x = drop_columns(x, rate) if kind == "columns" else x
    return x, adjacency.drop_edges(rate * (kind == "edges")), torch.ones_like(kept)


def graph_spans(batch: Data) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each node's graph, and each graph's first node and size. One graph counts as a collection."""
    index = batch.edge_index.new_zeros(batch.num_nodes) if batch.batch is None else batch.batch
    sizes = torch.bincount(index, minlength=batch.num_graphs)
    return index, sizes.cumsum(0) - sizes, sizes


def random_roots(starts: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
    return starts + (torch.rand(len(sizes), device=sizes.device) * sizes).long().minimum(sizes - 1)


def _nearest_to_a_root(batch: Data, share: float) -> torch.Tensor:
    index, starts, sizes = graph_spans(batch)
    heat = batch.adjacency.weights.new_zeros(batch.num_nodes, 1)
    heat = smooth(heat.index_fill_(0, random_roots(starts, sizes), 1), batch.adjacency, 8, 0.9)[
        :, 0
    ]
    order = ((heat + 1e-9) * torch.rand_like(heat)).argsort(descending=True)
    order = order[index[order].argsort(stable=True)]
    return order.argsort() - starts[index] < (share * sizes).ceil()[index]


def nodes_against_graphs(
    nodes: torch.Tensor, graphs: torch.Tensor, index: torch.Tensor
) -> torch.Tensor:
    """The loss of telling each node's own graph from the others."""
    scores, is_own = nodes @ graphs.T, nn.functional.one_hot(index, len(graphs)).bool()
    return losses.discrimination(scores[is_own], scores[~is_own])


@torch.no_grad()
def move_towards(average: nn.Module, network: nn.Module, share: float) -> None:
    """One step of a moving average of the weights of `network`."""
    for slow, fast in zip(average.parameters(), network.parameters(), strict=True):
        slow.lerp_(fast, share)
