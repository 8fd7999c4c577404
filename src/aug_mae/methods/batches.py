"""From a PyG batch to what the layers read."""

import copy
from collections.abc import Collection

import torch
from torch_geometric.data import Data

from aug_mae import compat
from aug_mae.errors import InputError
from aug_mae.graph import further_attributes
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.codes import are_codes, one_hot_codes
from aug_mae.ops.rows import as_rows

_READ = ("x", "edge_index", "edge_weight", "edge_attr", "full_degree", "is_real")


class Contents:
    """What a batch held at one time. A write to one of its tensors counts as a change."""

    def __init__(self, batch: Data) -> None:
        self.batch = batch
        self.tensors = {k: (v, compat.writes_to(v)) for k, v in batch if torch.is_tensor(v)}

    def is_still(self, batch: Data) -> bool:
        if batch is not self.batch:
            return False
        now = Contents(batch).tensors
        return now.keys() == self.tensors.keys() and all(
            now[k][0] is v and now[k][1] == n for k, (v, n) in self.tensors.items()
        )


def as_input(batch: Data, in_features: int, code_counts: list[int] | None) -> Data:
    """The batch itself once it is checked, or a copy in which its codes are one-hot."""
    if not isinstance(batch, Data) or batch.x is None or batch.edge_index is None:
        raise InputError(
            "A batch must be a PyG Data or Batch with x and edge_index, as PyG's DataLoader gives. "
            "GraphEmbedder takes other kinds of graph, and builds features where there are none."
        )
    if code_counts and not batch.x.is_floating_point():
        batch = copy.copy(batch)
        batch.x = one_hot_codes(batch.x, code_counts)
    if batch.x.shape[1:] != (in_features,):
        raise InputError(
            f"The model has in_features={in_features}, but the graph's x has shape "
            f"{tuple(batch.x.shape)}. Use the data that the model was made for."
        )
    return batch


def require_no_codes(batch: Data) -> None:
    if torch.is_tensor(x := getattr(batch, "x", None)) and are_codes(x):
        raise InputError(
            "x holds integers. If they are codes, such as atoms' types, give the model their "
            "`code_counts` and the sum of those as in_features, or use a DataModule. If they are "
            "amounts, use x.float()."
        )


def prepare(
    batch: Data,
    device: torch.device,
    dtype: torch.dtype,
    pooled: bool,
    wanted: Collection[str] = (),
) -> Data:
    """The batch on `device` with no labels, and with these attributes added.

    features, adjacency: `x` and the edges, in the form that is fastest for the built-in layers.
    num_seeds: Losses count this many of the first nodes. In a sample, the others are context.
    hop_ends: In one of our samples, how many nodes lie within each number of hops. Else None.
    batch, num_graphs: Each node's graph and their number, if each graph gets one embedding.

    Of the batch's further attributes, it has those that are `wanted` by a user's module.
    """
    read = {name: batch[name].to(device) for name in _READ if name in batch}
    graph = Data(
        **{k: v.to(dtype) if v.is_floating_point() or k == "x" else v for k, v in read.items()}
    )
    graph.features = graph.x if "is_padded" in batch else as_rows(graph.x)
    graph.adjacency = Adjacency.from_edges(
        graph.edge_index,
        graph.num_nodes,
        graph.edge_weight,
        graph.edge_attr,
        full_degree=graph.get("full_degree"),
        dtype=dtype,
        is_real=graph.get("is_real"),
    )
    for name, owner in further_attributes(batch).items() if wanted else ():
        if name in wanted:
            value = batch[name].to(device)
            graph[name] = value.to(dtype) if value.is_floating_point() else value
            (graph.adjacency.given if owner == "edge" else graph.adjacency.others)[name] = graph[
                name
            ]
    # Not by attribute: a Batch also has a property of this name, its number of graphs.
    graph.num_seeds = batch.to_dict().get("batch_size", graph.num_nodes)
    vars(graph)["hop_ends"] = batch.get("hop_ends")
    graph.num_graphs = count_graphs(batch) if pooled else 1
    if batch.batch is not None:
        graph.adjacency.graph_index = batch.batch.to(device)
    elif "ptr" in batch:  # Several graphs whose nodes are the examples.
        graph.adjacency.graph_index = torch.repeat_interleave(batch.ptr.diff()).to(device)
    if pooled:
        graph.batch = graph.adjacency.graph_index
    return graph


def count_graphs(batch: Data) -> int:
    return len(batch.ptr) - 1 if "ptr" in batch else int(batch.batch.max()) + 1


def has_node_labels(batch: Data) -> bool:
    labels = (batch.get(name) for name in ("y", "train_mask"))
    return any(torch.is_tensor(y) and y.shape[:1] == (batch.num_nodes,) != (1,) for y in labels)
