"""Graphs whose nodes are numbered already: PyG's, and SciPy's adjacencies."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch_geometric.data import Data, HeteroData

from aug_mae.arrays import Matrix, as_dense
from aug_mae.errors import InputError
from aug_mae.graph import to_matrix
from aug_mae.ingest.assembly import checked_weights
from aug_mae.ingest.graph_checks import require_chosen_pairs
from aug_mae.ingest.raw_graph import RawGraph, Values
from aug_mae.ingest.roles import Roles
from aug_mae.io.feature_files import checked_matrix
from aug_mae.io.numbers import NumberReader
from aug_mae.io.reading import Reading
from aug_mae.io.table import listed, one_column
from aug_mae.memory import require_memory
from aug_mae.options import ColumnName

log = logging.getLogger(__name__)

_BYTES_PER_NODE = 200
_KINDS = (
    "a DataFrame of edges, a PyG Data, a networkx graph, a SciPy sparse adjacency, "
    "or a list of graphs"
)


def from_hetero_data(data: HeteroData, features: Any, weight: Any, reading: Reading) -> RawGraph:
    """Each relation is an attribute of its edges, beside their own `edge_attr`."""
    if features is not None or not data.node_types or not data.edge_types:
        raise InputError("A HeteroData needs types of node and of edge, and holds its own `x`.")
    sizes = {kind: size for kind in data.node_types if (size := data[kind].num_nodes)}
    if not sizes:
        raise InputError("The HeteroData has no nodes. Set x or num_nodes for each type.")
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    _require_room_for(sum(sizes.values()))
    ends, weights, attributes = [], [], []
    weight = "edge_weight" if weight is True else weight
    if weight and not any(weight in store for store in data.edge_stores):
        raise InputError(f"No relation of the HeteroData has {weight}. Change `weight`.")
    for relation in _relations(data, reading):
        store, (first, _, last) = data[relation], relation
        index = _whole_ends(store.get("edge_index"))
        if (index < 0).any() or (index >= [[sizes.get(first, 0)], [sizes.get(last, 0)]]).any():
            raise InputError(
                f"The edge_index of {relation} names nodes that its types do not have. "
                "Set x or num_nodes for each type."
            )
        ends.append(index + np.array([[starts.get(first, 0)], [starts.get(last, 0)]]))
        own, count = _edge_matrix(store, index.shape[1]), index.shape[1]
        if not count and "edge_attr" in store:  # It keeps its columns.
            own = np.empty((0, store["edge_attr"].shape[1:].numel()))
        attributes.append(
            np.hstack([np.ones((count, 1)), *([] if own is None else [as_dense(own)])])
        )
        weights.append(_edge_weights(store, weight, count) if weight in store else np.ones(count))
    edge_matrix = sp.block_diag([sp.csr_array(block) for block in attributes], format="csr")
    ids = np.concatenate([np.arange(size) for size in sizes.values()])
    kinds = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    sources, targets = np.concatenate(ends, axis=1)
    return RawGraph(
        sources,
        targets,
        node_ids=np.array([f"{kind} {i}" for kind, size in sizes.items() for i in range(size)]),
        ids=ids,
        weights=checked_weights(np.concatenate(weights), "the graph") if weight else None,
        kinds=kinds,
        by_kind={
            kind: Values(matrix=as_matrix(data[kind].x, f"{kind}.x") if "x" in data[kind] else None)
            for kind in sizes
        },
        edge_values=Values(matrix=edge_matrix) if edge_matrix.shape[1] > 1 else None,
    )


def _relations(data: HeteroData, reading: Reading) -> list[tuple[str, str, str]]:
    """In the order in which a stored model met them."""
    own = {" ".join(relation): relation for relation in data.edge_types}
    first = reading.orders.setdefault("relations", list(own))
    if odd := sorted(own.keys() ^ first):
        raise InputError(
            f"Only one of the model and this graph has the relations {listed(odd)}. Give the "
            "model's own, with an empty edge_index where there are no edges."
        )
    return [own[name] for name in first]


def as_matrix(values: Any, origin: str) -> Matrix:
    return checked_matrix(to_matrix(values) if torch.is_tensor(values) else values, origin)


def numbered(graph: Any, roles: Roles) -> RawGraph:
    matrix = weights = edge_values = None
    if sp.issparse(graph):
        if graph.ndim != 2 or not graph.shape[0] == graph.shape[1] > 0:
            raise InputError(
                f"An adjacency must be square with a node or more, and this one is {graph.shape}. "
                "If its rows and columns are two kinds of node, add `bipartite=True`."
            )
        _require_room_for(graph.shape[0])
        (ends, weights), size = _entries(graph), graph.shape[0]
        if not (roles.weight or roles.edge_features or roles.has_model or "weight" in roles.ignore):
            require_chosen_pairs(
                ends[0], ends[1], NumberReader(one_column("the matrix", "weight", weights)), [0]
            )
    elif isinstance(graph, Data):
        matrix = None if graph.x is None else as_matrix(graph.x, "x")
        ends, size = checked_edge_index(graph, None if matrix is None else matrix.shape[0])
        weights = _edge_weights(graph, roles.weight, ends.shape[1]) if roles.weight else None
        if roles.weight != "edge_attr" and (own := _edge_matrix(graph, ends.shape[1])) is not None:
            edge_values = Values(matrix=own)
    else:
        is_plain = isinstance(graph, np.ndarray | torch.Tensor | tuple | list)
        advice = " Put pairs in a DataFrame, and a dense adjacency in a csr_array." * is_plain
        raise InputError(f"Expected {_KINDS}, got {type(graph).__name__}.{advice}")
    weights = (
        checked_weights(weights, "the graph") if roles.weight and weights is not None else None
    )
    ids = np.arange(size)
    return RawGraph(ends[0], ends[1], ids, ids, weights, matrix=matrix, edge_values=edge_values)


def _entries(matrix: sp.sparray) -> tuple[np.ndarray, np.ndarray]:
    """The ends and the values of those that are not zero."""
    entries = sp.coo_array(matrix)
    stored = entries.data != 0
    return np.stack(entries.coords)[:, stored], entries.data[stored]


def edge_columns(graphs: list[Any], names: Sequence[ColumnName]) -> dict[str, np.ndarray]:
    """The named attributes, end to end: PyG's, such as `edge_type`, or a matrix's `weight`."""
    columns = {}
    for name in (str(name) for name in names if name != "edge_attr"):
        found = [_edge_column(graph, name) for graph in graphs]
        if len(arrays := [own for own in found if own is not None]) < len(graphs):
            raise InputError(f"The graph has no {name!r} for each edge. Change `edge_features`.")
        columns[name] = np.concatenate(arrays)
    if not names and isinstance(graphs[0], Data) and "edge_type" in graphs[0]:
        log.warning("The graph's edge_type is not read. Name it in `edge_features` to use it.")
    return {name: values for name, values in columns.items() if len(values)}


def relation_columns(
    data: HeteroData, names: Sequence[ColumnName], reading: Reading
) -> dict[str, pd.Series]:
    """As `edge_columns`, with gaps for the relations that lack an attribute."""
    stores, columns = [data[relation] for relation in _relations(data, reading)], {}
    for name in (str(name) for name in names if name != "edge_attr"):
        found = [(_edge_column(store, name), range(store.num_edges)) for store in stores]
        if all(own is None for own, _ in found):
            raise InputError(f"No relation of the graph has {name!r}. Change `edge_features`.")
        parts = (pd.Series(own, rows, float if own is None else None) for own, rows in found)
        columns[name] = pd.concat(parts, ignore_index=True)
    return columns


def _edge_column(graph: Any, name: str) -> np.ndarray | None:
    if sp.issparse(graph):
        return _entries(graph)[1] if name == "weight" else None
    if name not in graph:
        return None
    values = np.ravel(to_matrix(graph[name]) if torch.is_tensor(graph[name]) else graph[name])
    return values if len(values) == graph.num_edges else None


def _edge_weights(store: Any, weight: Any, count: int) -> np.ndarray:
    name = "edge_weight" if weight is True else weight
    if store.get(name) is None or store[name].numel() != count:
        raise InputError(f"The graph has no {name} with one number an edge. Change `weight`.")
    return store[name].detach().cpu().double().numpy().ravel()


def _edge_matrix(store: Any, count: int) -> Matrix | None:
    if store.get("edge_attr") is None:
        return None
    if len(store["edge_attr"]) != count:
        raise InputError(f"edge_attr has {len(store['edge_attr'])} rows for {count} edges.")
    return as_matrix(store["edge_attr"], "edge_attr") if count else None


def _whole_ends(edges: Any) -> np.ndarray:
    if not isinstance(edges, torch.Tensor) or edges.ndim != 2 or len(edges) != 2:
        raise InputError("A Data needs an edge_index of shape (2, edges), even with no edges.")
    if edges.is_floating_point() and edges.numel():
        raise InputError("edge_index must hold whole numbers. Convert it with .long().")
    return torch.as_tensor(edges).long().cpu().numpy()


def checked_edge_index(data: Data, feature_rows: int | None) -> tuple[np.ndarray, int]:
    """The edges, and the number of nodes."""
    ends = _whole_ends(data.edge_index)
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


def side_by_side(parts: list[RawGraph]) -> RawGraph:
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
    attributes = [as_dense(p.edge_values.matrix) for p in parts if p.edge_values is not None]
    if attributes and (
        len({a.shape[1] for a in attributes}) > 1
        or sum(map(len, attributes)) != sum(len(p.sources) for p in parts)
    ):
        raise InputError("The graphs' edge_attr differ in width. Give all the same, or none any.")
    weights = [part.weights for part in parts if part.weights is not None]
    return RawGraph(
        np.concatenate([p.sources + start for p, start in zip(parts, offsets, strict=False)]),
        np.concatenate([p.targets + start for p, start in zip(parts, offsets, strict=False)]),
        node_ids=np.concatenate([part.node_ids for part in parts]),
        ids=np.arange(len(parts)),
        weights=np.concatenate(weights) if weights else None,
        matrix=matrix,
        edge_values=Values(matrix=np.concatenate(attributes)) if attributes else None,
        offsets=offsets,
    )
