"""Where work outside a training step runs: on the run's GPU, if it fits there."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from aug_mae import compat
from aug_mae.memory import new_table, total_bytes

CPU = torch.device("cpu")
MEMORY_SHARE = 0.25  # A full pass may take half, and the rest is left to the allocator.
MIN_ROWS = 2**14  # For fewer, starting a GPU takes longer than the work.

_FOR_INPUTS = ContextVar("for_inputs", default=CPU)


def with_room(device: torch.device, needed: float) -> torch.device:
    """`device` if it can spare that many bytes, else the CPU."""
    return device if needed <= MEMORY_SHARE * total_bytes(device) else CPU


def bytes_of(graph: Any) -> int:
    tensors = [value for _, value in graph if torch.is_tensor(value)]
    return sum(
        20 * compat.stored_values(t) if t.layout != torch.strided else t.nbytes for t in tensors
    )


@contextmanager
def building_inputs_on(device: torch.device) -> Iterator[None]:
    token = _FOR_INPUTS.set(device)
    try:
        yield
    finally:
        _FOR_INPUTS.reset(token)


def for_inputs(rows: int, width: int, entries: int) -> torch.device:
    """For a few tables of that size, and a sparse matrix."""
    return (
        CPU if rows < MIN_ROWS else with_room(_FOR_INPUTS.get(), 16 * rows * width + 24 * entries)
    )


def table_on(device: torch.device, rows: int, width: int) -> Tensor:
    """An empty table. On the CPU it lies on disk if it is large."""
    if device == CPU:
        return torch.from_numpy(new_table(rows, width))
    return torch.empty(rows, width, device=device)


def on_host(table: Tensor) -> Tensor:
    if table.is_cpu or table.dtype != torch.float32:
        return table.cpu()
    out, size = table_on(CPU, *table.shape), 2**18
    for own, block in zip(out.split(size), table.split(size), strict=True):
        own.copy_(block.cpu())
    return out
