"""A sample of what a trained model does, kept so that a report needs neither data nor model."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from aug_mae.arrays import sample_rows
from aug_mae.data.base_module import BaseDataModule
from aug_mae.graph import Graph
from aug_mae.inference.embedding import embeddings
from aug_mae.methods import AugMAE, Method
from aug_mae.storage.snapshot import Snapshot

MAX_ROWS = 3000
MAX_MAP_ROWS = 50_000
MAX_MAP_WIDTH = 512
MAX_NAME = 120


def take_snapshot(model: Method, data: BaseDataModule) -> Snapshot:
    graph = data.graph
    rows = sample_rows(graph.num_examples, MAX_ROWS)
    labels = np.full(len(rows), -1)
    if graph.has_classes:
        labels = graph.labels[rows]
    edges = np.empty((2, 0), np.int64)
    if graph.level == "node":
        edges = graph.take_nodes(rows).edge_index.flip(0).numpy()
        edges = edges[:, sample_rows(edges.shape[1], 10 * MAX_ROWS)]
    return Snapshot(
        embeddings=embeddings(model, data)[rows].numpy(),
        ids=graph.examples().ids[rows].astype(str),
        labels=labels,
        class_names=np.array(graph.class_names or range(labels.max() + 1), str),
        edges=edges,
        **_generator_choices(model, data),
        **_map_sample(embeddings(model, data), graph),
    )


def _map_sample(z: torch.Tensor, graph: Graph) -> dict[str, Any]:
    """Rows of unit length in half precision, and fewer of them if they are very wide."""
    rows = sample_rows(len(z), MAX_MAP_ROWS * MAX_MAP_WIDTH // max(z.shape[1], MAX_MAP_WIDTH))
    examples, labels = graph.examples(), None
    if graph.has_classes:
        names = graph.class_names or range(graph.labels.max() + 1)
        labels = np.array([*names, ""], str)[graph.labels[rows]]
    elif graph.labels is not None and graph.labels.ndim == 1:
        labels = graph.labels[rows]
    return {
        "map_embeddings": F.normalize(z[rows]).half().numpy(),
        "map_ids": examples.ids[rows].astype(str),
        "map_labels": labels,
        "map_kinds": None if examples.kinds is None else examples.kinds[rows].astype(str),
        "map_names": None
        if graph.names is None
        else np.array([(name or "")[:MAX_NAME] for name in graph.names.take(rows).to_pylist()]),
        "num_examples": np.array(len(z)),
    }


def _generator_choices(model: Method, data: BaseDataModule) -> dict[str, np.ndarray]:
    """Degree, probability of being hidden and reconstruction error, on the first batches' nodes."""
    table = torch.empty(3, 0)
    if isinstance(model, AugMAE) and model.generator is not None:
        graph = data.pretraining_graph
        degrees = torch.from_numpy(np.diff(graph.first_edges))
        for batch in data.step_sized_batches(graph, only_first=True):
            errors = model.reconstruction_error(batch)
            with model.evaluating():
                probability = model.generator(model.prepare(batch))[: len(errors)].cpu()
            degree = degrees[table.shape[1] :][: len(errors)]
            table = torch.cat([table, torch.stack([degree.float(), probability, errors])], dim=1)
            if table.shape[1] >= MAX_ROWS:
                break
    columns = table[:, sample_rows(table.shape[1], MAX_ROWS)].numpy()
    return dict(zip(("degree", "hide_probability", "error"), columns, strict=True))
