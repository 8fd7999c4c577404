"""`Adjacency`'s operators by plain gather and scatter, for `torch.export` and `torch.compile`.

No size here depends on the data, so one traced program serves graphs of any size.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from aug_mae.ops.attention import LEAK


@dataclass(frozen=True, eq=False)
class EdgeList:
    sources: Tensor
    targets: Tensor
    weights: Tensor
    is_loop: Tensor
    num_nodes: int
    attributes: Tensor | None = None
    gate: Tensor | None = None
    is_real: None = None

    @classmethod
    def from_edges(
        cls, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, edge_attr: Tensor | None
    ) -> "EdgeList":
        """A given self-loop gets the weight 0, and every node a new one."""
        loops = torch.arange(x.size(0), device=x.device)
        given = (edge_index[0] != edge_index[1]).to(x.dtype)
        given = given if edge_weight is None else given * edge_weight
        if edge_attr is not None:
            edge_attr = (edge_attr[:, None] if edge_attr.ndim == 1 else edge_attr).to(x.dtype)
            edge_attr = torch.cat([edge_attr, x.new_zeros(x.size(0), edge_attr.size(1))])
        return cls(
            torch.cat([edge_index[0], loops]),
            torch.cat([edge_index[1], loops]),
            torch.cat([given, x.new_ones(x.size(0))]),
            torch.cat([torch.zeros_like(given), x.new_ones(x.size(0))]),
            x.size(0),
            edge_attr,
        )

    def times(self, rows: Tensor) -> Tensor:
        weights = self.weights if self.gate is None else self.weights * self.gate
        return self.sum_into_targets(weights[:, None] * rows[self.sources])

    __matmul__ = times

    def gated(self, gate: Tensor) -> "EdgeList":
        return replace(self, gate=gate)

    @property
    def mean_attributes(self) -> Tensor:
        assert self.attributes is not None
        return self.sum_into_targets(self.averaging.weights[:, None] * self.attributes)

    def sum_into_targets(self, values: Tensor) -> Tensor:
        totals = values.new_zeros((self.num_nodes, *values.shape[1:]))
        return totals.index_add(0, self.targets, values)

    @property
    def normalised(self) -> "EdgeList":
        scale = self.sum_into_targets(self.weights).rsqrt()
        return replace(self, weights=scale[self.targets] * self.weights * scale[self.sources])

    @property
    def summing(self) -> "EdgeList":
        return replace(self, weights=self.weights + self.is_loop)

    @property
    def neighbours(self) -> "EdgeList":
        return replace(self, weights=self.weights * (1 - self.is_loop))

    @property
    def averaging(self) -> "EdgeList":
        weights = self.neighbours.weights
        totals = self.sum_into_targets(weights).clamp(min=1e-30)
        return replace(self, weights=weights / totals[self.targets])

    def attend(self, messages: Tensor, attention: Tensor, dropout_rate: float) -> Tensor:
        by_head = messages.unflatten(1, attention.shape[1:])
        as_source, as_target = ((by_head * vector).sum(2) for vector in attention)
        logits = F.leaky_relu(as_source[self.sources] + as_target[self.targets], LEAK)
        logits = logits + self.weights.log()[:, None]
        peaks = torch.full_like(as_source, -torch.inf).scatter_reduce(
            0, self.targets[:, None].expand_as(logits), logits.detach(), "amax"
        )
        shares = (logits - peaks[self.targets]).exp()
        shares = F.dropout(shares / self.sum_into_targets(shares)[self.targets], dropout_rate)
        shares = shares if self.gate is None else shares * self.gate[:, None]
        return self.sum_into_targets(shares[:, :, None] * by_head[self.sources]).flatten(1)

    def targets_of(self, rows: Tensor) -> Tensor:
        return rows
