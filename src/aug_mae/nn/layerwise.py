"""A stack's output on a graph too large for one pass."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from aug_mae.nn.layers import Layer
from aug_mae.nn.share import Share, table_like
from aug_mae.nn.stack import Stack
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.pooling import SMOOTHING_SHARE
from aug_mae.ops.rows import Rows, as_rows
from aug_mae.ops.sparse import Pattern, SparseMatrix
from aug_mae.progress import with_progress

BLOCK_VALUES = 2**25


@torch.no_grad()
def layerwise_forward(
    stack: Stack,
    x: Tensor,
    edge_index: Tensor,
    edge_weight: Tensor | None = None,
    block_values: int = BLOCK_VALUES,
    smoothing_steps: int = 0,
    smoothing_share: float = SMOOTHING_SHARE,
    edge_attr: Tensor | None = None,
    own_weight: float | None = None,
) -> Tensor:
    """What `stack` gives in eval mode, computed a layer at a time and a block of nodes at a time.

    Two nodes x width tables stay on the inputs' device, or on disk if they are large. The stack's
    device sees only blocks of about `block_values` numbers, or one node's whole neighbourhood.
    Under `among_ranks`, each rank computes the rows of its own nodes, and rank zero gets them all.
    With `own_weight`, the first block is weighed and the others smoothed before they are joined.
    """
    device = next(stack.parameters()).device
    share = Share(len(x), device, block_values)
    edges = _SortedEdges(edge_index, edge_weight, edge_attr, share, x.dtype)
    x = share.of(x)
    inputs: Any
    inputs, bypassed = stack.split(x.to_dense() if getattr(stack, "bypass", 0) else x)
    inputs, widths = as_rows(inputs), [layer.width for layer in stack]
    # Layers whose outputs are joined write them side by side at once.
    widths += [block.shape[1] for block in bypassed]
    joined = table_like(x, sum(widths)) if stack.concatenate else None
    for depth, layer in enumerate(with_progress(list(stack), "Embedding")):
        size = max(1, block_values // layer.width)
        runs = [slice(start, min(start + size, len(x))) for start in range(0, len(x), size)]
        if joined is not None:
            out = joined.split(widths, 1)[depth]
        else:  # A block's own input rows are not read again, so its output can take their place.
            out = (
                inputs if depth and widths[depth - 1] == layer.width else table_like(x, layer.width)
            )
        if type(layer) is Layer:
            for rows in runs:
                block = _block(inputs, rows, device)
                out[rows] = layer.update(layer.project(block), block)
        else:
            messages = table_like(x, layer.width)
            for rows in runs:
                messages[rows] = layer.project(_block(inputs, rows, device))
            messages = share.whole(messages)
            for rows in edges.blocks(size):
                sources, adjacency = edges.into(rows, device)
                gathered = layer.gather(messages.index_select(0, sources).to(device), adjacency)
                out[rows] = layer.update(gathered, _block(inputs, rows, device))
            del messages
        inputs = out
    z = out
    if joined is not None:
        for index, values in enumerate(bypassed, start=len(stack.layers)):
            joined.split(widths, 1)[index].copy_(values)
        if own_weight is not None:
            joined[:, : widths[0]].mul_(own_weight)
            _smooth(joined[:, widths[0] :], edges, smoothing_steps, smoothing_share, share)
        z = joined
        if joined.shape[1] != stack.out_features:
            z = table_like(x, stack.out_features)
            for rows in edges.blocks(max(1, block_values // joined.shape[1])):
                z[rows] = stack.join([joined[rows].to(device)])
    del inputs, joined, out
    if own_weight is None:
        _smooth(z, edges, smoothing_steps, smoothing_share, share)
    return share.whole(z, is_wanted=share.rank == 0)


def _smooth(z: Tensor, edges: "_SortedEdges", steps: int, weight: float, share: Share) -> None:
    """In place, a few columns at a time, so that no second table of the full width is needed."""
    if steps:
        operator, loops = edges.normalised(), 1 / (edges.degree[share.rows, None] + 1)
        parts = z.split(max(16, share.block_values // share.total), dim=1)
        for columns in with_progress(parts, "Smoothing"):
            smoothed = start = columns.contiguous()
            for _ in range(steps):
                mixed = operator @ share.whole(smoothed)
                smoothed = mixed.addcmul_(loops, smoothed).lerp_(start, 1 - weight)
            columns.copy_(smoothed)


def _block(x: Rows, rows: slice, device: torch.device) -> Rows:
    if isinstance(x, Tensor):
        return x[rows].to(device)
    part = x[torch.arange(rows.start, rows.stop, device=x.values.device)]
    part.pattern.offsets = part.pattern.offsets.to(device)
    part.pattern.columns = part.pattern.columns.to(device)
    return SparseMatrix(part.pattern, part.values.to(device))


class _SortedEdges:
    """The edges into a share's nodes, by target, with no self-loops. If they are so, not copied."""

    def __init__(
        self,
        edge_index: Tensor,
        weights: Tensor | None,
        attributes: Tensor | None,
        share: Share,
        dtype: torch.dtype,
    ) -> None:
        sources, targets = edge_index
        if (targets[1:] < targets[:-1]).any() or (sources == targets).any():
            order = targets.argsort(stable=True)
            order = order[(sources != targets)[order]]
            sources, targets = sources[order], targets[order]
            weights = None if weights is None else weights[order]
            attributes = None if attributes is None else attributes[order]
        targets, self.first = targets.contiguous(), share.rows.start
        self.degree = torch.bincount(targets, weights, share.total).to(dtype)
        nodes = torch.arange(self.first, share.rows.stop + 1).to(targets)
        offsets = torch.searchsorted(targets, nodes)
        own = slice(int(offsets[0]), int(offsets[-1]))
        self.sources, self.targets, self.offsets = sources[own], targets[own], offsets - own.start
        self.weights = None if weights is None else weights[own]
        self.attributes = None if attributes is None else attributes[own]

    def normalised(self) -> SparseMatrix:
        """GCN's operator, with the self-loops left to the caller."""
        scale = (self.degree + 1).rsqrt()
        values = scale.index_select(0, self.sources).mul_(scale.index_select(0, self.targets))
        values = values if self.weights is None else values.mul_(self.weights)
        pattern = Pattern(
            self.offsets.to(self.sources.dtype), self.sources.contiguous(), len(scale)
        )
        return SparseMatrix(pattern, values)

    def blocks(self, size: int) -> Iterator[slice]:
        """Runs of targets that, with their incoming edges, number about `size`."""
        work = self.offsets + torch.arange(len(self.offsets), device=self.offsets.device)
        start = 0
        while start < len(work) - 1:
            stop = max(int(torch.searchsorted(work, work[start] + size, right=True)) - 1, start + 1)
            yield slice(start, stop)
            start = stop

    def into(self, rows: slice, device: torch.device) -> tuple[Tensor, Adjacency]:
        """The nodes that a run of targets reads, the targets first, and the edges among them."""
        span = slice(int(self.offsets[rows.start]), int(self.offsets[rows.stop]))
        first = self.first + rows.start
        targets = torch.arange(first, self.first + rows.stop, device=self.offsets.device)
        neighbours, local = self.sources[span].unique(return_inverse=True)
        nodes = torch.cat([targets, neighbours])
        edge_index = torch.stack([local + len(targets), self.targets[span] - first])
        return nodes, Adjacency.from_edges(
            edge_index.to(device),
            len(nodes),
            None if self.weights is None else self.weights[span].to(device),
            None if self.attributes is None else self.attributes[span].to(device),
            num_targets=len(targets),
            full_degree=self.degree[nodes].to(device),
            dtype=self.degree.dtype,
        )
