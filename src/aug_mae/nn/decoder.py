"""The one-layer decoder, arranged so that its widest product comes last and can be skipped."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from aug_mae.nn.dense import matmul
from aug_mae.nn.features import Features, Linear, drop_values, project, to_dense
from aug_mae.nn.graph import Adjacency
from aug_mae.nn.layers import GAT_GAIN, LayerOptions, attend, attention_parameter
from aug_mae.nn.stack import LayerType


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """`code @ weight.T + bias`, not yet computed: the cosine loss can often do without it."""

    code: Tensor
    weight: Tensor
    bias: Tensor

    def to_dense(self) -> Tensor:
        return matmul(self.code, self.weight.T) + self.bias


class Decoder(nn.Module):
    """Aggregates at the hidden width, then maps the asked rows back to the feature width.

    GAT (one head) and GCN have no norm or activation. GIN and MLP stop after their second linear.
    """

    def __init__(
        self, layer_type: LayerType, width: int, out_features: int, options: LayerOptions
    ) -> None:
        super().__init__()
        self.layer_type = layer_type
        self.options = options
        self.output = nn.Linear(width, out_features)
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

    def forward(self, x: Features, adjacency: Adjacency, rows: Tensor) -> Reconstruction:
        if self.training:
            x = drop_values(x, self.options.dropout)
        code = self._code(x, adjacency).index_select(0, rows)
        return Reconstruction(code, self.output.weight, self.output.bias)

    def _code(self, x: Features, adjacency: Adjacency) -> Tensor:
        if self.layer_type == "gat":
            directions = matmul(self.attention.squeeze(1), self.output.weight)
            scores = project(x, directions.T).unsqueeze(2)
            rate = self.options.attention_dropout if self.training else 0
            return attend(to_dense(x), scores, adjacency, rate)
        if self.layer_type == "gcn":
            return adjacency.normalised @ to_dense(x)
        if self.layer_type == "gin":
            summed = adjacency.summing @ project(x, self.first.weight)
            return self.middle(torch.add(summed, self.first.bias))  # type: ignore[arg-type]
        return self.middle(self.first(x))
