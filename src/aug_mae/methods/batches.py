"""From a PyG batch to what the layers read."""

import torch
from torch_geometric.data import Data

from aug_mae.errors import InputError
from aug_mae.nn.features import as_rows
from aug_mae.nn.graph import Adjacency, PreparedBatch

_READ = ("x", "edge_index", "edge_weight", "full_degree", "batch")


def require_features(batch: Data, in_features: int) -> None:
    if not isinstance(batch, Data) or batch.x is None or batch.edge_index is None:
        raise InputError(
            "A batch must be a PyG Data or Batch with x and edge_index. "
            "GraphEmbedder takes other kinds of graph, and builds features where there are none."
        )
    if batch.x.shape[1:] != (in_features,):
        raise InputError(
            f"The model has in_features={in_features}, but the graph's x has shape "
            f"{tuple(batch.x.shape)}. Use the data that the model was made for."
        )


def prepare(batch: Data, device: torch.device, dtype: torch.dtype) -> PreparedBatch:
    x, edge_index, weights, degree, graph_index = (
        batch[key].to(device) if key in batch else None for key in _READ
    )
    assert x is not None
    assert edge_index is not None
    adjacency = Adjacency.from_edges(edge_index, len(x), weights, full_degree=degree, dtype=dtype)
    # `in` sees stored keys only: a Batch also has a property of this name, its number of graphs.
    num_seeds = batch["batch_size"] if "batch_size" in batch else len(x)
    num_graphs = 1
    if graph_index is not None:
        num_graphs = len(batch.ptr) - 1 if "ptr" in batch else int(graph_index.max()) + 1
    return PreparedBatch(as_rows(x.to(dtype)), adjacency, num_seeds, graph_index, num_graphs)


class PreparedCache:
    """Prepares a batch once if it comes again, as a full graph does at every step."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._batch: Data | None = None
        self._prepared: PreparedBatch | None = None

    def __call__(self, batch: Data, device: torch.device, dtype: torch.dtype) -> PreparedBatch:
        if batch is not self._batch or self._prepared is None:
            self._batch, self._prepared = batch, prepare(batch, device, dtype)
        return self._prepared
