"""Graphs as Python objects: PyG `Data`, networkx graphs, SciPy adjacencies, or lists of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch, Data, Dataset, HeteroData

from aug_mae.arrays import Matrix
from aug_mae.errors import InputError
from aug_mae.features.assembly import assemble, checked_weights
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.roles import Roles
from aug_mae.graph import to_matrix
from aug_mae.io import formats
from aug_mae.io.feature_files import FeatureRows, checked_matrix
from aug_mae.memory import require_memory

_BYTES_PER_NODE = 200
_KINDS = "a PyG Data, a networkx graph, a SciPy sparse adjacency, or a list of graphs"


def from_object(
    graph: Any, features: Any, weight: str | bool | None, ignore: Sequence[str]
) -> RawGraph:
    """Never changes `graph` or `features`. A PyG object's `y` is not read."""
    if isinstance(graph, tuple) and len(graph) == 2 and sp.issparse(graph[0]) and features is None:
        graph, features = graph
    if isinstance(graph, Batch) and isinstance(graph, Data):
        graph = graph.to_data_list()
    is_collection = isinstance(graph, list | tuple | Dataset)
    members = list(graph) if is_collection else [graph]
    if not members:
        raise InputError("The list of graphs is empty.")
    if isinstance(graph, Dataset) and len(members) == 1:  # As Planetoid is.
        is_collection = False
    matrix = None if features is None else _as_matrix(features, "features")

    if all(isinstance(member, nx.Graph) for member in members):
        roles = Roles(
            source=formats.SOURCE,
            target=formats.TARGET,
            id=formats.ID,
            weight="weight" if weight is True else weight or None,
            graph_id=formats.GRAPH if is_collection else None,
            ignore=ignore,
        )
        rows = None if matrix is None else FeatureRows("features", matrix)
        return assemble(*formats.networkx_tables(members, "the graph"), rows, roles)

    parts = [_numbered(member, weight) for member in members]
    raw = _side_by_side(parts) if is_collection else parts[0]
    raw = raw if matrix is None else replace(raw, matrix=matrix)
    if raw.matrix is not None and raw.matrix.shape[0] != raw.num_nodes:
        raise InputError(
            f"The features have {raw.matrix.shape[0]:,} rows for {raw.num_nodes:,} nodes. "
            "Give one row for each node."
        )
    return raw


def _as_matrix(values: Any, origin: str) -> Matrix:
    return checked_matrix(to_matrix(values) if torch.is_tensor(values) else values, origin)


def _numbered(graph: Any, weight: str | bool | None) -> RawGraph:
    if isinstance(graph, HeteroData):
        raise InputError(
            "HeteroData has several types of node, and AUG-MAE takes one. "
            "Pass data.to_homogeneous(), or one type's subgraph."
        )
    matrix = weights = None
    if sp.issparse(graph):
        if graph.ndim != 2 or not graph.shape[0] == graph.shape[1] > 0:
            raise InputError(
                f"An adjacency must be square with a node or more, and this one is {graph.shape}."
            )
        _require_room_for(graph.shape[0])
        entries, size = sp.coo_array(graph), graph.shape[0]
        stored = entries.data != 0
        ends, weights = np.stack(entries.coords)[:, stored], entries.data[stored]
    elif isinstance(graph, Data):
        matrix = None if graph.x is None else _as_matrix(graph.x, "x")
        ends, size = checked_edge_index(graph, None if matrix is None else matrix.shape[0])
        if weight:
            name = "edge_weight" if weight is True else weight
            if graph.get(name) is None or graph[name].numel() != ends.shape[1]:
                raise InputError(f"The graph has no {name} with one number an edge. Change weight.")
            weights = graph[name].detach().cpu().double().numpy().ravel()
    else:
        raise InputError(f"Expected {_KINDS}, got {type(graph).__name__}.")
    weights = checked_weights(weights, "the graph") if weight and weights is not None else None
    ids = np.arange(size)
    return RawGraph(ends[0], ends[1], ids, ids, weights, matrix=matrix)


def checked_edge_index(data: Data, feature_rows: int | None) -> tuple[np.ndarray, int]:
    """The edges, and the number of nodes."""
    edges = data.edge_index
    if not isinstance(edges, torch.Tensor) or edges.ndim != 2 or len(edges) != 2:
        raise InputError("A Data needs an edge_index of shape (2, edges), even with no edges.")
    if edges.is_floating_point() and edges.numel():
        raise InputError("edge_index must hold whole numbers. Convert it with .long().")
    ends = torch.as_tensor(edges).long().cpu().numpy()
    size = data.get(
        "num_nodes", int(ends.max(initial=-1)) + 1 if feature_rows is None else feature_rows
    )
    if not size:
        raise InputError("A graph has no nodes. Leave it out.")
    if ends.size and not 0 <= ends.min() <= ends.max() < size:
        raise InputError(
            f"edge_index runs from {ends.min()} to {ends.max()}, and there are {size} nodes. "
            "Number the nodes from 0."
        )
    _require_room_for(size)
    return ends, size


def _require_room_for(num_nodes: int) -> None:
    fix = "Number the nodes from 0, with no gaps."
    require_memory(_BYTES_PER_NODE * num_nodes, f"A graph of {num_nodes:,} nodes", fix)


def _side_by_side(parts: list[RawGraph]) -> RawGraph:
    offsets = np.cumsum([0, *(part.num_nodes for part in parts)])
    matrices = [part.matrix for part in parts if part.matrix is not None]
    if len({None if part.matrix is None else part.matrix.shape[1] for part in parts}) > 1:
        raise InputError("The graphs' x differ in width. Give all of them the same features.")
    for number, part in enumerate(parts):
        if part.matrix is not None and part.matrix.shape[0] != part.num_nodes:
            raise InputError(f"Graph {number}'s x does not have num_nodes rows. Mend either.")
    matrix = None
    if matrices:
        is_sparse = any(map(sp.issparse, matrices))
        matrix = sp.vstack(matrices, format="csr") if is_sparse else np.concatenate(matrices)
    weights = [part.weights for part in parts if part.weights is not None]
    return RawGraph(
        np.concatenate([p.sources + start for p, start in zip(parts, offsets, strict=False)]),
        np.concatenate([p.targets + start for p, start in zip(parts, offsets, strict=False)]),
        node_ids=np.concatenate([part.node_ids for part in parts]),
        ids=np.arange(len(parts)),
        weights=np.concatenate(weights) if weights else None,
        matrix=matrix,
        offsets=offsets,
    )
