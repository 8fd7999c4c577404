"""A graph's edges as the layers read them: sorted once, with one self-loop a node."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from aug_mae.ops.attention import attention_matrix, with_scores
from aug_mae.ops.caching import cached
from aug_mae.ops.sparse import Pattern, SparseMatrix


@dataclass(eq=False)
class Adjacency:
    """Row i lists the sources of the edges into node i.

    In a part of a larger graph, only the first nodes may be targets, and `full_degree` holds each
    node's weighted in-degree in the whole, its self-loop aside.

    Attributes:
        given: The edges as they came, under PyG's names.
        origins: Each entry's place among those, or -1 for a self-loop.
        gate: A factor for each entry, applied once the operators are normalised.
        needed: How many of the first rows are wanted of the last layer, how many of the one
            before, and so on. The other layers give all rows.
        graph_index: In a batch of several graphs, each node's.
        others: What a user's module reads of the nodes or the graphs, such as `pos`, by name.
        is_real: For static shapes, the nodes that are not padding. No size then depends on a
            value: an edge is removed by a weight of zero, and nodes are chosen by flags.
    """

    pattern: Pattern
    weights: Tensor
    given: dict[str, Tensor]
    origins: Tensor
    full_degree: Tensor | None = None
    gate: Tensor | None = None
    needed: Sequence[int] = ()
    graph_index: Tensor | None = None
    is_real: Tensor | None = None
    others: dict[str, Tensor] = field(default_factory=dict)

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
        is_real: Tensor | None = None,
    ) -> "Adjacency":
        """Replaces any self-loops by one of weight 1 a node. Parallel edges stay."""
        num_targets = num_nodes if num_targets is None else num_targets
        is_kept = edge_index[0] != edge_index[1]
        if is_real is None:
            kept = is_kept.nonzero().squeeze(1)
        else:
            kept = torch.arange(len(is_kept), device=is_kept.device)
            edge_weight = is_kept if edge_weight is None else is_kept * edge_weight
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
        return cls(pattern, weights, given, origins, full_degree, is_real=is_real)

    @cached
    def is_loop(self) -> Tensor:
        return self.origins < 0

    @cached
    def pyg_edges(self) -> dict[str, Tensor]:
        """Those of the given edges that have not been dropped."""
        edge_index = self.given["edge_index"].long()
        kept = edge_index[0] == edge_index[1]
        kept[self.origins[~self.is_loop]] = True
        values = {name: value[kept] for name, value in self.given.items() if name != "edge_index"}
        return values | {"edge_index": edge_index[:, kept]}

    @cached
    def normalised(self) -> SparseMatrix:
        """GCN's operator: each edge divided by the root of its ends' degrees."""
        pattern = self.pattern
        degree = (
            pattern.row_sums(self.weights) if self.full_degree is None else self.full_degree + 1
        )
        scale = degree.rsqrt()
        return self._operator(scale[pattern.rows] * self.weights * scale[pattern.columns])

    @cached
    def summing(self) -> SparseMatrix:
        """GIN's operator: the sum over incoming edges, plus the node itself once more."""
        return self._operator(self.weights + self.is_loop)

    @cached
    def neighbours(self) -> SparseMatrix:
        """The sum over incoming edges, without the node itself."""
        return self._operator(self.weights * ~self.is_loop)

    @cached
    def averaging(self) -> SparseMatrix:
        """The mean over incoming edges, without the node itself. It is zero if there are none."""
        weights = self.weights * ~self.is_loop
        totals = self.pattern.row_sums(weights).clamp(min=1e-30)
        return self._operator(weights / totals[self.pattern.rows])

    def _operator(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self.pattern, values if self.gate is None else values * self.gate)

    @cached
    def attributes(self) -> Tensor | None:
        """Each entry's `edge_attr`. A self-loop's is zero."""
        if (given := self.given.get("edge_attr")) is None:
            return None
        rows = (given[:, None] if given.ndim == 1 else given.flatten(1)).to(self.weights.dtype)
        return F.pad(rows, (0, 0, 0, 1))[self.origins]

    @cached
    def mean_attributes(self) -> Tensor:
        """For each target, over its incoming edges."""
        assert self.attributes is not None
        entries = torch.arange(len(self.weights), device=self.weights.device)
        own = Pattern(self.pattern.offsets, entries, len(entries))
        return SparseMatrix(own, self.averaging.values).times(self.attributes)

    def gated(self, gate: Tensor) -> "Adjacency":
        return replace(self, gate=gate)

    def attention(self, scores: Tensor, dropout_rate: float) -> SparseMatrix:
        weights = self.weights if "edge_weight" in self.given else None
        matrix = attention_matrix(scores, self.pattern, weights, dropout_rate)
        if self.gate is None:
            return matrix
        entries = self.pattern.fold(scores.shape[1])[1]
        return SparseMatrix(matrix.pattern, matrix.values * self.gate.gather(0, entries))

    def attend(self, messages: Tensor, attention: Tensor, dropout_rate: float) -> Tensor:
        """GAT's aggregation."""
        messages, scores = with_scores(messages, attention)
        return self.attention(scores, dropout_rate).times(messages)

    def first(self, targets: int, sources: int) -> "Adjacency":
        """The edges into the first `targets` nodes, which all come from the first `sources`."""
        offsets = self.pattern.offsets[: targets + 1]
        entries = slice(int(offsets[-1]))
        pattern = Pattern(offsets, self.pattern.columns[entries], sources)
        return replace(
            self, pattern=pattern, weights=self.weights[entries], origins=self.origins[entries]
        )

    def around(self, nodes: Tensor, layers: int) -> tuple["Adjacency", Tensor]:
        """The graph numbered outwards from `nodes`, whose rows alone are wanted of the last layer.

        Also returns each node's former number. Only the built-in layers can read the result.
        """
        old = self.pattern
        hops = old.offsets.new_full((old.height,), layers).index_fill_(0, nodes, 0)
        for _ in range(layers - 1):
            hops.scatter_reduce_(0, old.columns, hops[old.rows] + 1, "amin")
        hops, order = hops.sort(stable=True)
        pattern, entries = old.select(order, len(old.columns))
        pattern.columns = order.argsort()[pattern.columns]
        degree = old.row_sums(self.weights) - 1 if self.full_degree is None else self.full_degree
        needed = hops.bincount(minlength=layers + 1).cumsum(0).tolist()
        weights, origins = self.weights[entries], self.origins[entries]
        return Adjacency(pattern, weights, self.given, origins, degree[order], needed=needed), order

    def targets_of(self, rows: Tensor) -> Tensor:
        return rows[: self.pattern.height]

    def drop_edges(self, rate: float) -> "Adjacency":
        """Drop each edge with probability `rate`. Self-loops stay."""
        return self.keep_edges(torch.rand_like(self.weights) >= rate, 1 - rate) if rate else self

    def keep_edges(self, keep: Tensor, share: float) -> "Adjacency":
        """The self-loops and the entries where `keep` holds, about a `share` of the edges."""
        keep, old = keep | self.is_loop, self.pattern
        degree = None if self.full_degree is None else self.full_degree * share
        if self.is_real is not None:
            return replace(self, weights=self.weights * keep, full_degree=degree)
        kept = keep.nonzero().squeeze(1)
        return replace(
            self,
            pattern=Pattern.from_sorted(old.rows[kept], old.columns[kept], old.height, old.width),
            weights=self.weights[kept],
            origins=self.origins[kept],
            full_degree=degree,
        )

    def nodes_where(self, flags: Tensor) -> Tensor:
        """As `ops.selection` reads them. `flags` may end before the last node."""
        if self.is_real is None:
            return flags.nonzero().squeeze(1)
        return F.pad(flags, (0, len(self.is_real) - len(flags))) & self.is_real

    def first_nodes(self, count: int) -> Tensor:
        numbers = torch.arange(count, device=self.weights.device)
        return numbers if self.is_real is None else self.nodes_where(numbers >= 0)
