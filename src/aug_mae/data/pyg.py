"""A user's own PyG objects as a DataModule's graph, with their features and edges as they are."""

import logging
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset

from aug_mae.arrays import degree_cap, one_hot_degree
from aug_mae.errors import InputError, first_line
from aug_mae.graph import EDGE_VALUES, MASKS, Graph, Level, masks_of, to_tensor
from aug_mae.ingest.indexed_graphs import checked_edge_index
from aug_mae.ingest.labels import MAX_CLASSES
from aug_mae.splits import NO_SPLIT, TEST, UNLABELLED, VAL, completed, default_split, is_labelled

log = logging.getLogger(__name__)

PygData: TypeAlias = Dataset | Data | Sequence[Data]

_READ = ("x", "edge_index", *EDGE_VALUES, "y", *MASKS.values())


def from_pyg(dataset: PygData, level: Level, seed: int) -> Graph:
    """Never changes `dataset`."""
    if isinstance(dataset, Batch) and isinstance(dataset, Data):
        dataset = dataset.to_data_list()
    members = list(dataset) if isinstance(dataset, Dataset | Sequence) else [dataset]
    if not members or not all(isinstance(member, Data) for member in members):
        raise InputError(
            "`dataset` must be a PyG Data, or a Dataset or a list of them. "
            "GraphEmbedder takes other kinds of graph."
        )
    if level == "graph" and len(members) == 1:
        raise InputError("`dataset` is one graph. Give it to NodeDataModule, which embeds nodes.")
    try:
        parts = [_tensors_of(member) for member in members]
        data = parts[0] if len(parts) == 1 else Batch.from_data_list(parts)
    except (RuntimeError, KeyError) as error:
        raise InputError(
            f"The graphs of `dataset` must all have the same attributes: {first_line(error)}"
        ) from error

    order = data.edge_index[1].argsort(stable=True)
    graph = Graph(
        edge_index=data.edge_index[:, order],
        **{name: data[name][order] for name in EDGE_VALUES if name in data},
        **{
            name: data[name]
            for name in ("x", "ptr", *["batch"] * (level == "graph"))
            if name in data
        },
        num_nodes=data.num_nodes,
    )
    if graph.x is None:
        log.info("The graphs have no x, so each node's one-hot degree stands in.")
        graph.x = to_tensor(one_hot_degree(graph.adjacency, degree_cap(graph.adjacency)))
    del graph.num_nodes
    labels = _labels(data.y, graph.num_examples, level)
    if labels is None:
        return graph
    return graph.replaced(y=torch.from_numpy(labels), **masks_of(_split(data, labels, level, seed)))


def _tensors_of(data: Data) -> Data:
    read = {k: torch.as_tensor(data[k]).detach().cpu() for k in _READ if data.get(k) is not None}
    if "x" in read:
        read["x"] = read["x"].float()[:, None] if read["x"].ndim == 1 else read["x"].float()
    ends, size = checked_edge_index(data, len(read["x"]) if "x" in read else None)
    for name in set(EDGE_VALUES) & set(read):
        if len(read[name]) != ends.shape[1]:
            raise InputError(f"{name} has {len(read[name])} rows for {ends.shape[1]} edges.")
    if "y" in read:
        read["y"] = torch.atleast_1d(read["y"])
    return Data(**read | {"edge_index": torch.from_numpy(ends)}, num_nodes=size)


def _labels(y: Tensor | None, examples: int, level: Level) -> np.ndarray | None:
    """Class numbers, a 0/1 column for each of several labels, or measurements as floats."""
    if y is None:
        return None
    if len(y) != examples:
        other = "GraphDataModule" if level == "node" else "NodeDataModule"
        raise InputError(
            f"y has {len(y):,} rows for {examples:,} {level}s. Mend it, or use {other}."
        )
    values = y.reshape(examples, -1).double().numpy()
    if values.shape[1] > 1:
        if np.isin(values, (0, 1)).all():
            return values.astype(np.int8)
        log.warning("y has several columns that are not all 0 or 1, so nothing is scored.")
        return None
    values, known = values[:, 0], values[~np.isnan(values)]
    if y.is_floating_point() and ((known % 1).any() or len(np.unique(known)) > len(known) / 5):
        return values
    if set(np.unique(known)) == {-1, 1}:  # Two classes, where else -1 marks no label.
        values = values.clip(0)
    labels = np.nan_to_num(values, nan=UNLABELLED).clip(UNLABELLED).astype(np.int64)
    if (count := len(np.unique(labels[labels != UNLABELLED]))) < 2:
        log.warning("y has fewer than two classes, so nothing is scored.")
        return None
    if labels.max() >= max(MAX_CLASSES, 2 * count):  # A probe has an output for each number.
        log.warning(
            "y goes up to %d, so nothing is scored. Number classes from 0, or make it floats.",
            labels.max(),
        )
        return None
    return labels


def _split(data: Data, labels: np.ndarray, level: Level, seed: int) -> np.ndarray | None:
    """The masks. If there are several splits, seed k takes the k-th, as on WikiCS."""
    if "train_mask" not in data:
        is_for_svm = level == "graph" and labels.ndim == 1 and labels.dtype.kind == "i"
        return None if is_for_svm else default_split(labels, level, seed)
    split = np.full(len(labels), NO_SPLIT, np.int8)
    for code, name in MASKS.items():
        if (mask := data.get(name)) is not None:
            mask = mask if mask.ndim == 1 else mask[:, seed % mask.shape[1]]
            split[(mask.bool() if len(mask) == len(labels) else mask).numpy()] = code
    if TEST not in split:
        rest = np.flatnonzero((split == NO_SPLIT) & is_labelled(labels))
        split[rest] = TEST
        if VAL not in split:
            split[np.random.default_rng(seed).permutation(rest)[: len(rest) // 5]] = VAL
    return completed(split, labels, seed)
