"""A graph's edges as the layers read them: sorted once, with one self-loop a node."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from aug_mae.ops.attention import attention_matrix, with_scores
from aug_mae.ops.sparse import Pattern, SparseMatrix


@dataclass(eq=False)
class Adjacency:
    """Row i lists the sources of the edges into node i.

    In a part of a larger graph, only the first nodes may be targets, and `full_degree` holds each
    node's weighted in-degree in the whole, its self-loop aside.

    Attributes:
        given: The edges as they came, under PyG's names.
        origins: Each entry's place among those, or -1 for a self-loop.
    """

    pattern: Pattern
    weights: Tensor
    given: dict[str, Tensor]
    origins: Tensor
    full_degree: Tensor | None = None

    @classmethod
    def from_edges(
        cls,
        edge_index: Tensor,
        num_nodes: int,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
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
        origins = torch.cat([kept, torch.full_like(loops, -1)]).index_select(0, order)
        weights = torch.ones(len(order), dtype=dtype, device=order.device)
        if edge_weight is not None:
            weights = torch.cat([edge_weight.to(dtype), weights[:1]])[origins]
        columns = sources.index_select(0, order)
        pattern = Pattern.from_sorted(targets, columns, num_targets, num_nodes)
        named = {"edge_index": edge_index, "edge_weight": edge_weight, "edge_attr": edge_attr}
        given = {name: value for name, value in named.items() if value is not None}
        return cls(pattern, weights, given, origins, full_degree)

    @cached_property
    def is_loop(self) -> Tensor:
        return self.origins < 0

    @cached_property
    def pyg_edges(self) -> dict[str, Tensor]:
        """Those of the given edges that have not been dropped."""
        edge_index = self.given["edge_index"].long()
        kept = edge_index[0] == edge_index[1]
        kept[self.origins[~self.is_loop]] = True
        values = {name: value[kept] for name, value in self.given.items() if name != "edge_index"}
        return values | {"edge_index": edge_index[:, kept]}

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

    @cached_property
    def neighbours(self) -> SparseMatrix:
        """The sum over incoming edges, without the node itself."""
        return SparseMatrix(self.pattern, self.weights * ~self.is_loop)

    @cached_property
    def averaging(self) -> SparseMatrix:
        """The mean over incoming edges, without the node itself. It is zero if there are none."""
        weights = self.neighbours.values
        totals = self.pattern.row_sums(weights).clamp(min=1e-30)
        return SparseMatrix(self.pattern, weights / totals[self.pattern.rows])

    def attention(self, scores: Tensor, dropout_rate: float) -> SparseMatrix:
        weights = self.weights if "edge_weight" in self.given else None
        return attention_matrix(scores, self.pattern, weights, dropout_rate)

    def attend(self, messages: Tensor, attention: Tensor, dropout_rate: float) -> Tensor:
        """GAT's aggregation."""
        messages, scores = with_scores(messages, attention)
        return self.attention(scores, dropout_rate) @ messages

    def targets_of(self, rows: Tensor) -> Tensor:
        return rows[: self.pattern.height]

    def drop_edges(self, rate: float) -> "Adjacency":
        """Drop each edge with probability `rate`. Self-loops stay."""
        return self.keep_edges(torch.rand_like(self.weights) >= rate, 1 - rate) if rate else self

    def keep_edges(self, keep: Tensor, share: float) -> "Adjacency":
        """The self-loops and the entries where `keep` holds, about a `share` of the edges."""
        kept, old = (keep | self.is_loop).nonzero().squeeze(1), self.pattern
        return replace(
            self,
            pattern=Pattern.from_sorted(old.rows[kept], old.columns[kept], old.height, old.width),
            weights=self.weights[kept],
            origins=self.origins[kept],
            full_degree=None if self.full_degree is None else self.full_degree * share,
        )
