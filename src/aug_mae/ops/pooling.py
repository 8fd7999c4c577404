"""Mixing rows: along the edges, or into one row a graph."""

from typing import Literal

from torch import Tensor

from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.sparse import SparseMatrix

Pooling = Literal["mean", "sum", "sqrt", "max"]

SMOOTHING_SHARE = 0.8  # What a smoothed row takes from its neighbours, at every step.
LOOKALIKE_SHARE = 0.3  # The part of that which comes from its look-alikes instead, if they count.


def smooth(
    z: Tensor,
    adjacency: Adjacency,
    steps: int,
    share: float,
    lookalikes: SparseMatrix | None = None,
) -> Tensor:
    """Personalised PageRank, as in APPNP (Gasteiger et al., 2019)."""
    smoothed = z
    for _ in range(steps):
        mixed = adjacency.normalised @ smoothed
        if lookalikes is not None:
            mixed = mixed.lerp(lookalikes @ smoothed, LOOKALIKE_SHARE)
        smoothed = mixed.lerp(z, 1 - share)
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


def pool_some(
    z: Tensor, graph_index: Tensor, num_graphs: int, how: Pooling, is_pooled: Tensor
) -> tuple[Tensor, Tensor]:
    """`pool` over the flagged rows alone, and whether each graph has any."""
    graph_index = graph_index.where(is_pooled, num_graphs)  # One more graph takes the others.
    has_rows = is_pooled.new_zeros(num_graphs + 1).index_fill_(0, graph_index, True)
    return pool(z, graph_index, num_graphs + 1, how)[:-1], has_rows[:-1]


def with_length(z: Tensor, length: float | None, in_place: bool = False) -> Tensor:
    if length is None:
        return z
    scale = length / z.norm(dim=1, keepdim=True).clamp(min=1e-12)
    return z.mul_(scale) if in_place else z * scale
