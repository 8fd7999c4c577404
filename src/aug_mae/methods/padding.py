"""Batches of a few fixed sizes, for a step with static shapes."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from aug_mae.graph import EDGE_VALUES, Graph
from aug_mae.methods.batches import count_graphs

_SMALLEST = 64
_READ = ("x", "edge_index", *EDGE_VALUES, "full_degree", "batch")


def size_class(size: int) -> int:
    """The next of 64, 96, 128, 192, 256 and so on. At most a third of it is padding."""
    power = 1 << (max(size, _SMALLEST) - 1).bit_length()
    return 3 * power // 4 if _SMALLEST < size <= 3 * power // 4 else power


def is_whole_graph(batch: Data) -> bool:
    """As opposed to some graphs of a collection, a cluster or a sample."""
    return not any(name in batch for name in ("batch", "ptr", "n_id", "batch_size"))


def flagged(batch: Data) -> Data:
    """A graph that comes at every step has static shapes with no padding."""
    is_real = torch.ones(batch.num_nodes, dtype=torch.bool)
    return Data(**batch.to_dict(), is_real=is_real)


def padded(batch: Data, device: torch.device, pooled: bool) -> Data:
    """With nodes of zeros after the real ones, and self-loops, which the layers give no weight."""
    read = {name: value.to(device) for name, value in batch if name in _READ}
    nodes, edges = size_class(batch.num_nodes), size_class(batch.num_edges)
    loops = torch.arange(edges - batch.num_edges, device=device) % nodes
    graph = Graph(
        x=_grown(read["x"].to_dense(), nodes),
        edge_index=torch.cat([read["edge_index"].long(), loops.expand(2, -1)], dim=1),
        is_real=torch.arange(nodes, device=device) < batch.num_nodes,
        is_padded=True,
        **{name: _grown(read[name], edges) for name in EDGE_VALUES if name in read},
    )
    if "full_degree" in read:
        graph.full_degree = _grown(read["full_degree"], nodes)
    if "batch_size" in batch:
        graph.batch_size = batch["batch_size"]
    if pooled:  # Only the length of `ptr` is read.
        graph.batch, graph.ptr = _grown(read["batch"], nodes), range(count_graphs(batch) + 1)
    return graph


def _grown(rows: Tensor, size: int) -> Tensor:
    return F.pad(rows, (0, 0) * (rows.ndim - 1) + (0, size - len(rows)))
