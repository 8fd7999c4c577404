"""A user's own PyG objects as a DataModule's graph, with their features and edges as they are."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch_geometric.data import Batch, Data, Dataset, HeteroData

from aug_mae.data import hetero, pyg_labels
from aug_mae.errors import InputError, first_line
from aug_mae.graph import EDGE_VALUES, MASKS, Graph, Level, further_attributes
from aug_mae.ingest.indexed_graphs import checked_edge_index

PygData: TypeAlias = torch.utils.data.Dataset | Data | HeteroData | Sequence[Data]

_READ = ("x", "edge_index", *EDGE_VALUES, "y", *MASKS.values())
# A `Graph` has its own use for these names.
_LEFT_OUT = {"face", "batch", "ptr", "num_nodes", "n_id", "ids", "kinds", *vars(Graph)}


def from_pyg(dataset: PygData, level: Level, seed: int) -> Graph:
    """Never changes `dataset`. Its `x` is yet to be coded, and may be missing."""
    if isinstance(dataset, Batch):
        dataset = dataset.to_data_list()
    members = list(dataset) if isinstance(dataset, Dataset | Sequence) else [dataset]
    if level == "node" and len(members) == 1 and isinstance(members[0], HeteroData):
        data, kinds = hetero.as_one_graph(members[0])
        return from_pyg(data, level, seed).replaced(**kinds)
    graph, data = joined(members, level)
    if level == "graph" and len(members) == 1:
        raise InputError("`dataset` is one graph. Give it to NodeDataModule, which embeds nodes.")
    return pyg_labels.labelled(graph, data, seed)


def joined(members: list[Any], level: Level) -> tuple[Graph, Data]:
    """The graphs side by side with no labels, and again as PyG joins them, with theirs."""
    if not members or not all(isinstance(member, Data) for member in members):
        raise InputError(
            "`dataset` must be a PyG Data, or a Dataset or a list of them. NodeDataModule also "
            "takes one HeteroData, and GraphEmbedder other kinds of graph."
        )
    try:
        parts = [_tensors_of(member) for member in members]
        data = parts[0] if len(parts) == 1 and level == "node" else Batch.from_data_list(parts)
    except (RuntimeError, KeyError) as error:
        raise InputError(
            f"The graphs of `dataset` must all have the same attributes: {first_line(error)}"
        ) from error

    rows = {"node": data.num_nodes, "edge": data.num_edges, "graph": len(parts)}
    further = {
        name: owner
        for name, owner in further_attributes(data).items()
        if data[name].shape[:1] == (rows[owner],) or (owner == "graph" and len(parts) == 1)
    }
    order = data.edge_index[1].argsort(stable=True)
    of_edges = [*EDGE_VALUES, *(name for name, owner in further.items() if owner == "edge")]
    names = ["x", "ptr", *["batch"] * (level == "graph"), *further, *EDGE_VALUES]
    graph = Graph(
        edge_index=data.edge_index[:, order],
        **{k: data[k][order] if k in of_edges else data[k] for k in names if k in data},
        **({"further": further} if further else {}),
        **({} if "x" in data else {"num_nodes": data.num_nodes}),
    )
    return graph, data


def _tensors_of(data: Data) -> Data:
    """Numbers of nodes, such as a `face`, would be wrong in any part of a graph."""
    further = [k for k, v in data if torch.is_tensor(v) and not ("index" in k or k in _LEFT_OUT)]
    names = dict.fromkeys([*_READ, *further])
    read = {k: torch.as_tensor(data[k]).detach().cpu() for k in names if data.get(k) is not None}
    if "x" in read:
        x = read["x"][:, None] if read["x"].ndim == 1 else read["x"]
        read["x"] = x.float() if x.is_floating_point() else x
    ends, size = checked_edge_index(data, len(read["x"]) if "x" in read else None)
    for name in set(EDGE_VALUES) & set(read):
        if len(read[name]) != ends.shape[1]:
            raise InputError(f"{name} has {len(read[name])} rows for {ends.shape[1]} edges.")
    if "y" in read:
        read["y"] = torch.atleast_1d(read["y"])
    return Data(**read | {"edge_index": torch.from_numpy(ends)}, num_nodes=size)
