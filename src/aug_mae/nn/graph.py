"""A batch as the layers read it: edges sorted once, with one self-loop a node."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from aug_mae.nn.features import Rows
from aug_mae.nn.sparse import Pattern, SparseMatrix


@dataclass(eq=False)
class Adjacency:
    """Row i lists the sources of the edges into node i.

    In a part of a larger graph, only the first nodes may be targets, and `full_degree` holds each
    node's weighted in-degree in the whole, its self-loop aside.
    """

    pattern: Pattern
    weights: Tensor
    is_weighted: bool
    full_degree: Tensor | None = None

    @classmethod
    def from_edges(
        cls,
        edge_index: Tensor,
        num_nodes: int,
        weights: Tensor | None = None,
        *,
        num_targets: int | None = None,
        full_degree: Tensor | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> "Adjacency":
        """Replaces any self-loops by one of weight 1 a node. Parallel edges stay."""
        num_targets = num_nodes if num_targets is None else num_targets
        kept = (edge_index[0] != edge_index[1]).nonzero().squeeze(1)
        loops = torch.arange(num_targets, device=edge_index.device)
        sources, targets = (torch.cat([ends.index_select(0, kept), loops]) for ends in edge_index)
        targets, order = targets.sort(stable=True)
        values = torch.ones(len(order), dtype=dtype, device=order.device)
        if weights is not None:
            values[: len(kept)] = weights[kept]
            values = values[order]
        pattern = Pattern.from_sorted(
            targets, sources.index_select(0, order), num_targets, num_nodes
        )
        return cls(pattern, values, weights is not None, full_degree)

    @cached_property
    def is_loop(self) -> Tensor:
        return self.pattern.rows == self.pattern.columns

    @cached_property
    def normalised(self) -> SparseMatrix:
        """GCN's operator: each edge divided by the root of its ends' degrees."""
        pattern = self.pattern
        degree = (
            pattern.row_sums(self.weights) if self.full_degree is None else self.full_degree + 1
        )
        scale = degree.rsqrt()
        return SparseMatrix(pattern, scale[pattern.rows] * self.weights * scale[pattern.columns])

    @cached_property
    def summing(self) -> SparseMatrix:
        """GIN's operator: the sum over incoming edges, plus the node itself once more."""
        return SparseMatrix(self.pattern, self.weights + self.is_loop)

    def drop_edges(self, rate: float) -> "Adjacency":
        """Drop each edge with probability `rate`. Self-loops stay."""
        return self.keep_edges(torch.rand_like(self.weights) >= rate, 1 - rate) if rate else self

    def keep_edges(self, keep: Tensor, share: float) -> "Adjacency":
        """The self-loops and the entries where `keep` holds, about a `share` of the edges."""
        kept = (keep | self.is_loop).nonzero().squeeze(1)
        old = self.pattern
        pattern = Pattern.from_sorted(old.rows[kept], old.columns[kept], old.height, old.width)
        degree = None if self.full_degree is None else self.full_degree * share
        return Adjacency(pattern, self.weights[kept], self.is_weighted, degree)


@dataclass(frozen=True, eq=False)
class PreparedBatch:
    """One graph, a sample of one, or several graphs that each get an embedding.

    Losses count the first `num_seeds` nodes: in a sample, the others are only there as context.
    `graph_index` numbers each node's graph, and is None when nodes are what is embedded.
    """

    features: Rows
    adjacency: Adjacency
    num_seeds: int
    graph_index: Tensor | None = None
    num_graphs: int = 1

    @property
    def num_nodes(self) -> int:
        return len(self.features)
