"""Some rows of a table, given by their numbers or by a flag for each row.

How many numbers there are depends on the data, and a GPU must stop to report it. With flags every
shape stays fixed: a table keeps all of its rows, and those that are not chosen are zero.
"""

from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor

from aug_mae.ops.sparse import SparseMatrix

Table = TypeVar("Table", bound=Tensor | SparseMatrix)


def flags_of(rows: Tensor) -> Tensor | None:
    return rows if rows.dtype == torch.bool else None


def count(rows: Tensor) -> Tensor | int:
    """At least 1, to divide by."""
    return max(len(rows), 1) if flags_of(rows) is None else rows.sum().clamp(min=1)


def take(table: Table, rows: Tensor) -> Table:
    if isinstance(table, SparseMatrix):
        if flags_of(rows) is None:
            return table[rows]  # type: ignore[return-value]
        return replace(table, values=table.values * rows[table.pattern.rows])
    if flags_of(rows) is None:
        return table.index_select(0, rows)  # type: ignore[return-value]
    return table * rows.view(-1, *[1] * (table.ndim - 1))  # type: ignore[return-value]


def mean(values: Tensor, flags: Tensor | None) -> Tensor:
    """Over the rows that are flagged, or over all."""
    return values.mean(0) if flags is None else take(values, flags).sum(0) / count(flags)


def deviation(values: Tensor, flags: Tensor | None) -> Tensor:
    return mean((values - mean(values, flags)).square(), flags).sqrt()


def sample(table: Tensor, rows: Tensor, limit: int | None) -> tuple[Tensor, Tensor | None]:
    """Up to `limit` of the rows at random, and their flags if others had to fill the places."""
    if flags_of(rows) is None:
        return take(table, rows[torch.randperm(len(rows), device=rows.device)[:limit]]), None
    order = (torch.rand(len(rows), device=rows.device) + ~rows).argsort()[:limit]
    return take(table, order), rows[order]
