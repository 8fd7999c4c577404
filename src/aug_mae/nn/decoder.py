"""The one-layer decoder, arranged so that its widest product comes last and can be skipped."""

from dataclasses import dataclass
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor, nn

from aug_mae.nn.layers import LayerOptions, RowWise
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.attention import GAT_GAIN, attention_parameter, with_scores
from aug_mae.ops.dense import dropout, matmul
from aug_mae.ops.rows import Linear
from aug_mae.ops.selection import flags_of, take
from aug_mae.ops.sparse import Pattern, SparseMatrix

DecoderType = Literal["gat", "gcn", "gin", "mlp", "linear"]


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """`code @ weight.T + bias`, not yet computed: the cosine loss can often do without it.

    With no weight and bias, `code` is the result itself.
    """

    code: Tensor
    weight: Tensor | None = None
    bias: Tensor | None = None

    def to_dense(self) -> Tensor:
        if self.weight is None or self.bias is None:
            return self.code
        return matmul(self.code, self.weight.T) + self.bias


class Decoder(nn.Module):
    """Aggregates at the hidden width, then maps the asked rows back to the feature width.

    GAT (one head) and GCN have no norm or activation. GIN and MLP stop after their second linear.
    """

    def __init__(
        self, layer_type: DecoderType, width: int, out_features: int, options: LayerOptions
    ) -> None:
        super().__init__()
        self.layer_type = layer_type
        self.options = options
        self.output = nn.Linear(width, out_features)
        self.reads_neighbours = layer_type not in ("mlp", "linear")
        self.first: Any = nn.Identity()
        self.middle = RowWise()
        if layer_type == "linear":
            return
        if layer_type in ("gin", "mlp"):
            self.first = Linear(width, width)
            self.middle = options.norm_and_activation(width)
            return
        nn.init.zeros_(self.output.bias)
        if layer_type == "gat":
            nn.init.xavier_normal_(self.output.weight, GAT_GAIN)
            self.attention = attention_parameter(1, out_features)
        else:
            nn.init.xavier_uniform_(self.output.weight)

    def forward(
        self, x: Tensor, visible: Tensor, adjacency: Adjacency, rows: Tensor
    ) -> Reconstruction:
        """`x` has a row for each node where `visible` holds, and the others count as zero.

        `mlp` and `linear` read no neighbours, and `x` then has the asked rows themselves.
        With static shapes, `x` and the result have every row, and `rows` holds flags.
        """
        if self.training:
            x = dropout(x, self.options.dropout)
        self.output(self.first(x[:0]))  # Runs the hooks, such as pruning's, that set their weights.
        if not self.reads_neighbours:
            code = self.middle(self.first(x), flags_of(rows))
        else:
            code = self._aggregate(_VisibleRows(x, visible), adjacency, rows)
        return Reconstruction(code, self.output.weight, self.output.bias)

    def _aggregate(self, x: "_VisibleRows", adjacency: Adjacency, rows: Tensor) -> Tensor:
        if self.layer_type == "gin":  # A BatchNorm reads all rows, and a GPU waits to select some.
            needs_all_rows = self.options.norm == "batch" or not rows.is_cpu
            summing = adjacency.summing if needs_all_rows else take(adjacency.summing, rows)
            summed = x.columns_of(summing).times(matmul(x.rows, self.first.weight))
            code = self.middle(summed.add_(self.first.bias), adjacency.is_real)
            return take(code, rows) if needs_all_rows else code
        if self.layer_type == "gcn":
            return x.columns_of(take(adjacency.normalised, rows)).times(x.rows)
        directions = matmul(self.attention.squeeze(1), self.output.weight)
        messages, scores = with_scores(x.rows, directions[:, None])
        rate = self.options.attention_dropout if self.training else 0
        attention = adjacency.attention(scores.index_select(2, x.place) * x.visible, rate)
        return x.columns_of(take(attention, rows)).times(messages)


class _VisibleRows:
    """The rows of the visible nodes, standing in for a table with zeros for the others."""

    def __init__(self, rows: Tensor, visible: Tensor) -> None:
        self.rows = rows if len(rows) else F.pad(rows, (0, 0, 0, 1))
        self.visible = visible
        self.is_whole = len(rows) == len(visible)  # Then the zeros are there already.
        self.place = ((visible | self.is_whole).cumsum(0) - 1).clamp(min=0)

    def columns_of(self, matrix: SparseMatrix) -> SparseMatrix:
        """`matrix`, made to multiply `rows`. An entry for a hidden node stays, with weight zero."""
        if self.is_whole:
            return matrix
        old = matrix.pattern
        pattern = Pattern(old.offsets, self.place.gather(0, old.columns), len(self.rows))
        return SparseMatrix(pattern, matrix.values * self.visible.gather(0, old.columns))
