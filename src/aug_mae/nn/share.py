"""Dividing the rows of a large table among the processes of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import torch
from torch import Tensor, distributed

from aug_mae.devices import table_on

_IS_SHARED = ContextVar("is_shared", default=False)


@contextmanager
def among_ranks() -> Iterator[None]:
    """Inside it, each rank embeds only its `Share` of the nodes. All ranks must enter it."""
    token = _IS_SHARED.set(True)
    try:
        yield
    finally:
        _IS_SHARED.reset(token)


class Share:
    """This rank's run of `rows`. Outside `among_ranks`, that is all of them."""

    def __init__(self, total: int, device: torch.device, block_values: int) -> None:
        self.rank, ranks = 0, 1
        if _IS_SHARED.get():
            self.rank, ranks = distributed.get_rank(), distributed.get_world_size()
        self.runs = list(pairwise(total * rank // ranks for rank in range(ranks + 1)))
        self.rows = slice(*self.runs[self.rank])
        self.total, self.device, self.block_values = total, device, block_values

    def of(self, table: Tensor) -> Tensor:
        if len(self.runs) == 1:
            return table
        if table.is_sparse:
            return table.narrow_copy(0, self.rows.start, self.rows.stop - self.rows.start)
        return table[self.rows]

    def whole(self, own: Tensor, is_wanted: bool = True) -> Tensor:
        """All ranks' rows in one table. A rank that does not want it keeps its `own`."""
        if len(self.runs) == 1:
            return own
        width = own.shape[1]
        table = table_like(own, width, self.total) if is_wanted else own
        for sender, (first, end) in enumerate(self.runs):
            for start in range(first, end, size := max(1, self.block_values // width)):
                stop = min(start + size, end)
                block = own.new_empty(stop - start, width, device=self.device)
                if sender == self.rank:
                    block.copy_(own[start - first : stop - first])
                distributed.broadcast(block, sender)
                if is_wanted:
                    table[start:stop] = block
        return table


def table_like(like: Tensor, width: int, rows: int | None = None) -> Tensor:
    """An empty table, which lies on disk if it is large."""
    rows = len(like) if rows is None else rows
    if like.dtype == torch.float32:
        return table_on(like.device, rows, width)
    return like.new_empty(rows, width)
