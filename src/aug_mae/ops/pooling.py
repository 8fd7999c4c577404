"""Mixing rows: along the edges, or into one row a graph."""

from typing import Literal

from torch import Tensor

from aug_mae.ops.adjacency import Adjacency

Pooling = Literal["mean", "sum", "sqrt", "max"]

SMOOTHING_SHARE = 0.8  # What a smoothed row takes from its neighbours, at every step.


def smooth(z: Tensor, adjacency: Adjacency, steps: int, share: float) -> Tensor:
    """Personalised PageRank, as in APPNP (Gasteiger et al., 2019)."""
    smoothed = z
    for _ in range(steps):
        smoothed = (adjacency.normalised @ smoothed).lerp(z, 1 - share)
    return smoothed


def pool(z: Tensor, graph_index: Tensor, num_graphs: int, how: Pooling) -> Tensor:
    """One row a graph. A graph with no rows gets zeros."""
    pooled = z.new_zeros(num_graphs, z.shape[1])
    if how == "max":
        index = graph_index[:, None].expand_as(z)
        return pooled.scatter_reduce(0, index, z, "amax", include_self=False)
    pooled = pooled.index_add(0, graph_index, z)
    if how == "sum":
        return pooled
    sizes = z.new_zeros(num_graphs).index_add(0, graph_index, z.new_ones(len(z)))
    sizes = sizes.clamp(min=1)[:, None]
    return pooled / (sizes.sqrt() if how == "sqrt" else sizes)
