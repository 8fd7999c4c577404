"""The layers, each as three stages: project, aggregate, update."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from aug_mae.errors import InputError
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.attention import GAT_GAIN, attention_parameter
from aug_mae.ops.dense import BatchNorm, PReLU
from aug_mae.ops.edge_list import EdgeList
from aug_mae.ops.rows import Features, Linear, drop_values, project, to_dense

Edges = Adjacency | EdgeList
Activation = Literal["prelu", "relu", "elu", "gelu"]
Norm = Literal["none", "batch", "layer"]


class RowWise(nn.Sequential):
    """A norm and an activation, or nothing. A BatchNorm reads only the rows that are `counted`."""

    def forward(self, input: Tensor, counted: Tensor | None = None) -> Tensor:
        for module in self:
            input = module(input, counted) if isinstance(module, BatchNorm) else module(input)
        return input


@dataclass(frozen=True)
class LayerOptions:
    heads: int = 1
    activation: Activation = "prelu"
    norm: Norm = "none"
    residual: bool = False
    dropout: float = 0.0
    attention_dropout: float = 0.0
    edge_dim: int = 0

    def norm_and_activation(self, width: int) -> RowWise:
        norm = {"none": nn.Identity, "batch": BatchNorm, "layer": nn.LayerNorm}[self.norm]
        activation = {"prelu": PReLU, "relu": nn.ReLU, "elu": nn.ELU, "gelu": nn.GELU}
        return RowWise(norm(width), activation[self.activation]())


class EdgeReader(nn.Module):
    """Edge attributes scale each message, perhaps to below zero, and add their own mean.

    Both keep the sparse product: nothing has a row of the layer's width for each edge.
    """

    def __init__(self, edge_dim: int, width: int) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.randn(edge_dim) * 0.3 / edge_dim**0.5)
        self.summary = Linear(edge_dim, width, bias=False)

    def forward(self, adjacency: Edges) -> tuple[Tensor, Tensor]:
        attributes = adjacency.attributes
        if attributes is None or attributes.shape[1] != len(self.gate):
            raise InputError(
                f"The model reads {len(self.gate)} attributes of each edge. Give the graph an "
                "edge_attr of that width, or change `edge_dim`."
            )
        return 1 + (attributes * self.gate).sum(1), self.summary(adjacency.mean_attributes)


class Layer(nn.Module):
    """With no aggregation, one layer of an MLP. Only `aggregate` looks at other nodes."""

    is_linear = True  # Whether `aggregate` is.

    def __init__(
        self, in_features: int, width: int, options: LayerOptions, activate: bool = True
    ) -> None:
        super().__init__()
        self.options = options
        self.width = width
        linear = Linear(in_features, width)
        assert linear.bias is not None
        self.weight, self.bias = linear.weight, linear.bias
        needs_map = options.residual and in_features != width
        self.shortcut = Linear(in_features, width, bias=False) if needs_map else None
        self.finish = options.norm_and_activation(width) if activate else RowWise()
        self.edge_reader = None
        if options.edge_dim and type(self) is not Layer:
            self.edge_reader = EdgeReader(options.edge_dim, width)

    def forward(self, x: Features, adjacency: Edges) -> Tensor:
        if self.training:
            x = drop_values(x, self.options.dropout)
        return self.update(self.collect(x, adjacency), x, adjacency.is_real)

    def collect(self, x: Features, adjacency: Edges) -> Tensor:
        """The linear map commutes with a sum, and comes before it unless that drops rows."""
        is_trimmed = isinstance(adjacency, Adjacency) and bool(adjacency.needed)
        if is_trimmed and self.is_linear and isinstance(x, Tensor) and self.edge_reader is None:
            return self.project(self.aggregate(x, adjacency))
        return self.gather(self.project(x), adjacency)

    def project(self, x: Features) -> Tensor:
        return project(x, self.weight)

    def gather(self, messages: Tensor, adjacency: Edges) -> Tensor:
        if self.edge_reader is None:
            return self.aggregate(messages, adjacency)
        gate, summary = self.edge_reader(adjacency)
        return self.aggregate(messages, adjacency.gated(gate)) + summary

    def aggregate(self, messages: Tensor, adjacency: Edges) -> Tensor:
        return adjacency.targets_of(messages).clone()

    def update(self, aggregated: Tensor, x: Features, counted: Tensor | None = None) -> Tensor:
        return self.finish(self.add_residual(aggregated.add_(self.bias), x), counted)

    def add_residual(self, out: Tensor, x: Features) -> Tensor:
        if not self.options.residual:
            return out
        return out + (to_dense(x) if self.shortcut is None else self.shortcut(x))[: out.size(0)]


class GATLayer(Layer):
    is_linear = False

    def __init__(
        self, in_features: int, width: int, options: LayerOptions, activate: bool = True
    ) -> None:
        super().__init__(in_features, width, options, activate)
        self.bias = nn.Parameter(torch.zeros(width))
        self.attention = attention_parameter(options.heads, width // options.heads)
        nn.init.xavier_normal_(self.weight, GAT_GAIN)
        if self.shortcut is not None:
            nn.init.xavier_normal_(self.shortcut.weight, GAT_GAIN)

    def aggregate(self, messages: Tensor, adjacency: Edges) -> Tensor:
        rate = self.options.attention_dropout if self.training else 0
        return adjacency.attend(messages, self.attention, rate)


class GCNLayer(Layer):
    def __init__(
        self, in_features: int, width: int, options: LayerOptions, activate: bool = True
    ) -> None:
        super().__init__(in_features, width, options, activate)
        self.bias = nn.Parameter(torch.zeros(width))
        nn.init.xavier_uniform_(self.weight)

    def aggregate(self, messages: Tensor, adjacency: Edges) -> Tensor:
        return adjacency.normalised.times(messages)


class MeanLayer(Layer):
    """Reads the neighbours alone, so that a node's own features stay apart from theirs."""

    def aggregate(self, messages: Tensor, adjacency: Edges) -> Tensor:
        return adjacency.averaging.times(messages)


class SumLayer(Layer):
    def aggregate(self, messages: Tensor, adjacency: Edges) -> Tensor:
        return adjacency.neighbours.times(messages)


class GINLayer(Layer):
    def __init__(
        self, in_features: int, width: int, options: LayerOptions, activate: bool = True
    ) -> None:
        super().__init__(in_features, width, options, activate)
        self.middle = options.norm_and_activation(width)
        self.second = Linear(width, width)

    def aggregate(self, messages: Tensor, adjacency: Edges) -> Tensor:
        return adjacency.summing.times(messages)

    def update(self, aggregated: Tensor, x: Features, counted: Tensor | None = None) -> Tensor:
        middle = self.middle(aggregated.add_(self.bias), counted)
        return self.add_residual(self.finish(self.second(middle), counted), x)
