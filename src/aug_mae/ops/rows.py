"""What a layer takes as input: dense rows, sparse rows, or a mixture of rows.

A layer begins with a linear map, which commutes with mixing rows. So sparse features stay sparse
when they are masked: the mask is applied after the projection.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from aug_mae import compat
from aug_mae.ops import selection
from aug_mae.ops.dense import dropout, matmul
from aug_mae.ops.sparse import SparseMatrix

MAX_SPARSE_DENSITY = 0.1
# Up to this size, a GPU multiplies by the zeros sooner than it starts the kernels that skip them.
ALWAYS_DENSE_ON_GPU = 2**24

Rows = Tensor | SparseMatrix


@dataclass(frozen=True, eq=False)
class Mixture:
    """`weights @ rows`, not yet computed. The token is one more row below the others."""

    weights: SparseMatrix
    rows: Rows
    token: Tensor


Features = Rows | Mixture


def as_rows(x: Tensor) -> Rows:
    """The faster representation for the share of `x` that is not zero."""
    if not x.is_cpu and x.numel() <= ALWAYS_DENSE_ON_GPU:
        return x.to_dense()
    stored = int(x.count_nonzero()) if x.layout == torch.strided else compat.stored_values(x)
    if stored <= MAX_SPARSE_DENSITY * x.numel():
        return SparseMatrix.from_tensor(x)
    return x.to_dense()


def drop_values(x: Features, rate: float) -> Features:
    """Dropout on the stored values. A token is left whole."""
    if isinstance(x, Mixture):
        return replace(x, rows=drop_values(x.rows, rate))  # type: ignore[arg-type]
    if isinstance(x, SparseMatrix):
        return replace(x, values=dropout(x.values, rate))
    return dropout(x, rate)


def project(x: Features, weight: Tensor) -> Tensor:
    if isinstance(x, Mixture):
        return x.weights.times(torch.cat([project(x.rows, weight), matmul(x.token, weight)]))
    return x.times(weight) if isinstance(x, SparseMatrix) else matmul(x, weight)


def to_dense(x: Features) -> Tensor:
    if isinstance(x, Mixture):
        return x.weights.times(torch.cat([to_dense(x.rows), x.token]))
    return x.to_dense() if isinstance(x, SparseMatrix) else x


def mean_row(x: Rows, counted: Tensor | None = None) -> Tensor:
    """Of the rows that are flagged, or of all."""
    if isinstance(x, Tensor):
        return selection.mean(x, counted)
    x, count = (x, len(x)) if counted is None else (selection.take(x, counted), counted.sum())
    return x.values.new_zeros(x.pattern.width).scatter_add_(0, x.pattern.columns, x.values) / count


class Linear(nn.Module):
    """A linear map on any features. The weight is inputs x outputs, for the sparse product."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__()
        bound = 1 / math.sqrt(in_features)
        self.weight = nn.Parameter(torch.empty(in_features, out_features).uniform_(-bound, bound))
        self.bias = (
            nn.Parameter(torch.empty(out_features).uniform_(-bound, bound)) if bias else None
        )

    def forward(self, x: Features) -> Tensor:
        out = project(x, self.weight)
        return out if self.bias is None else out.add_(self.bias)
