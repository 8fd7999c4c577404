"""Graphs as Python objects: DataFrames, PyG's, networkx's, SciPy adjacencies, or lists of them."""

import logging
import re
from dataclasses import replace
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from torch_geometric.data import Batch, Data, Dataset, HeteroData

from aug_mae.errors import InputError
from aug_mae.ingest.assembly import assemble
from aug_mae.ingest.files import take_whole_graph
from aug_mae.ingest.indexed_graphs import (
    as_matrix,
    edge_columns,
    from_hetero_data,
    numbered,
    relation_columns,
    side_by_side,
)
from aug_mae.ingest.locating import COLUMN_KINDS, declared, without_others
from aug_mae.ingest.markers import Columns, without_markers
from aug_mae.ingest.raw_graph import RawGraph, Values
from aug_mae.ingest.roles import Roles
from aug_mae.ingest.wide_frames import as_graph
from aug_mae.io.feature_files import FeatureRows
from aug_mae.io.frames import from_frame, is_frame
from aug_mae.io.graph_tables import (
    GRAPH,
    ID,
    SOURCE,
    TARGET,
    GraphTables,
    from_matrix,
    from_networkx,
)
from aug_mae.io.numbers import NumberReader, is_typed_number
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table, as_text, listed, one_column, positions_in
from aug_mae.options import ColumnName

log = logging.getLogger(__name__)


def from_object(
    graph: Any, features: Any, roles: Roles, reading: Reading, directed: bool = False
) -> RawGraph:
    """Never changes `graph` or `features`. A PyG object's `y` is not read.

    `roles.weight` may be True, for the usual name of the weights.
    """
    if isinstance(graph, tuple) and len(graph) == 2 and sp.issparse(graph[0]) and features is None:
        graph, features = graph
    named = replace(roles, weight="weight" if roles.weight is True else roles.weight)
    if is_frame(graph) and (whole := as_graph(graph, roles, reading.shape)) is not None:
        graph = whole
    if is_frame(graph) or isinstance(graph, GraphTables):
        return _from_frames(graph, features, named, reading)
    if isinstance(graph, Dataset) and len(graph) == 1:  # As Planetoid is.
        graph = graph[0]
    if isinstance(graph, HeteroData):
        raw = from_hetero_data(graph, features, roles.weight, reading)
        return _with_columns(
            raw, relation_columns(graph, roles.edge_features, reading), roles, reading
        )
    if isinstance(graph, Batch) and isinstance(graph, Data):
        graph = graph.to_data_list()
    is_collection = isinstance(graph, list | tuple | Dataset)
    members = list(graph) if is_collection else [graph]
    if not members:
        raise InputError("The list of graphs is empty.")
    if any(map(is_frame, members)):
        raise InputError(
            "Give one DataFrame of edges, with a column for `graph_id` if it holds several graphs. "
            "The nodes' table goes to `features`."
        )
    if all(isinstance(member, nx.Graph) for member in members):
        return _from_networkx(members, is_collection, features, named, reading, directed)

    if roles.type is not None or (roles.bipartite and not sp.issparse(graph)):
        raise InputError("`type` and `bipartite` are for tables. In PyG, pass a HeteroData.")
    if roles.bipartite:
        return _from_two_mode(graph, features, roles)
    parts = [numbered(member, roles) for member in members]
    raw = side_by_side(parts) if is_collection else parts[0]
    raw = _with_columns(raw, edge_columns(members, roles.edge_features), roles, reading)
    if features is not None:
        values = _aligned(features, None if is_collection else raw.ids, roles, reading)
        raw = replace(raw, attributes=values.attributes, matrix=values.matrix)
    rows = len(raw.attributes.table) if raw.attributes else raw.num_nodes
    if (rows := rows if raw.matrix is None else raw.matrix.shape[0]) != raw.num_nodes:
        raise InputError(
            f"The features have {rows:,} rows for {raw.num_nodes:,} nodes. "
            "Give one row for each node."
        )
    return raw


def require_roles_in_use(graph: Any, features: Any, roles: Roles, reading: Reading) -> None:
    """For fitting alone. A model that was fitted to a table may well embed other objects."""
    if is_frame(graph):
        return
    first = graph[0] if isinstance(graph, list | tuple) else graph
    names = ["source", "target", "graph_id", *["type"] * isinstance(graph, HeteroData)]
    names += ["id"] * (not is_frame(features))
    has_columns = is_frame(features) or isinstance(first, nx.Graph)
    names += ["time"] * (not isinstance(first, nx.Graph))
    idle = [name for name in names if getattr(roles, name) is not None]
    idle += ["shape"] * (reading.shape is not None)
    if not has_columns:
        of_edges = {*roles.edge_features, *["weight"] * sp.issparse(first)}
        idle += [kind for kind in (*COLUMN_KINDS, "ignore") if set(getattr(roles, kind)) - of_edges]
        idle += ["missing"] * bool(reading.missing and not of_edges)
    if idle:
        raise InputError(
            f"`{idle[0]}` is about a DataFrame's columns, and there are none. Drop it."
        )


def _with_columns(
    raw: RawGraph, of_edges: dict[str, Any], roles: Roles, reading: Reading
) -> RawGraph:
    if not of_edges:
        return raw
    table = from_frame(pd.DataFrame(of_edges), "the edges")
    reader = NumberReader(_as_declared(table, roles, reading, may_lack=_named(roles)), reading)
    return replace(raw, edge_values=replace(raw.edge_values or Values(), attributes=reader))


def _from_frames(edges: Any, features: Any, roles: Roles, reading: Reading) -> RawGraph:
    frames = {"features": features}
    if isinstance(features, list | tuple) and all(map(is_frame, features)):
        frames = {f"features[{place}]": frame for place, frame in enumerate(features)}
    frames = features if isinstance(features, dict) else frames
    tables = [from_frame(frame, str(name)) for name, frame in frames.items() if is_frame(frame)]
    rows = None
    if features is not None and not tables:
        rows = FeatureRows("features", as_matrix(features, "features"))
    is_wide = isinstance(edges, GraphTables)
    if is_wide:
        edge_table, tables, roles = take_whole_graph(edges, tables, roles)
    else:
        edge_table = from_frame(edges, "the edges")
    raw = assemble(edge_table, tables, rows, roles, reading, not isinstance(features, dict))
    return replace(raw, ids=_as_given(raw.ids)) if raw.has_number_ids or is_wide else raw


def _as_given(ids: np.ndarray) -> np.ndarray:
    """Ids that were whole numbers before they were joined as text."""
    return np.array(
        [int(name) if re.fullmatch(r"0|-?[1-9]\d*", name) else name for name in ids], object
    )


def _from_networkx(
    graphs: list[nx.Graph],
    is_collection: bool,
    features: Any,
    roles: Roles,
    reading: Reading,
    directed: bool,
) -> RawGraph:
    if roles.bipartite:
        raise InputError("A networkx graph keeps its nodes apart. Name their kinds with `type`.")
    tables = from_networkx(graphs, "the graph", both_ways=directed)
    nodes, rows = tables.nodes[0], None
    if features is not None:
        ids = None if is_collection else list(graphs[0])
        by_name = bool(roles.ignore or _named(roles))  # These may name a column of either.
        unnamed = replace(roles, ignore=(), text=(), categories=(), numbers=())
        values = _aligned(features, ids, unnamed, reading, by_name)
        if values.attributes is not None:
            given = values.attributes.table
            if len(given) != len(nodes):
                raise InputError(f"The features have {len(given)} rows for {len(nodes)} nodes.")
            nodes = replace(
                nodes, names=nodes.names + given.names, columns=nodes.columns + given.columns
            )
        elif values.matrix is not None:
            rows = FeatureRows("features", values.matrix)
    graph_id = GRAPH if is_collection else None
    roles = replace(roles, source=SOURCE, target=TARGET, id=ID, graph_id=graph_id)
    edges = tables.edges
    if not len(edges):  # A lone atom, say, which lacks no attribute.
        named = [str(name) for name in (roles.weight, *roles.edge_features) if name is not None]
        names = list(dict.fromkeys([*edges.names, *named]))
        edges = replace(edges, names=names, columns=edges.columns[:1] * len(names))
    raw = assemble(edges, [nodes], rows, roles, reading)
    own = dict(zip(nodes.columns[0].to_pylist(), chain(*graphs), strict=True))
    originals = (int(name) if is_collection else own[name] for name in raw.ids)
    return replace(raw, ids=np.fromiter(originals, object, len(raw.ids)))


def _aligned(
    features: Any, ids: Any, roles: Roles, reading: Reading, by_name: bool = False
) -> Values:
    """A DataFrame's rows go to the nodes that its index or its column of ids names."""
    if not is_frame(features):
        return Values(matrix=as_matrix(features, "features"))
    table = from_frame(features, "features")
    id_column = table.lookup("id") if roles.id is None else table.find(roles.id, "`id`")
    name, index = table.index or ("", None)
    taken = {id_column, table.lookup(name) if name else None}
    for column in roles.ignore:
        if not (roles.has_model or column == "weight") or table.position(column) is not None:
            taken.add(position := table.find(column, "`ignore`"))
            table = declared(table, position, "ignore")
    keys = index if id_column is None else table.columns[id_column]
    if ids is not None and keys is not None:
        wanted = pa.array(list(map(str, ids)))
        rows = positions_in(wanted, as_text(keys).combine_chunks())
        is_default = id_column is None and features.index.equals(pd.RangeIndex(len(table)))
        if (rows >= 0).all() and len(keys.unique()) == len(table):
            table = table.take(rows)
        elif (rows >= 0).any() and not is_default:
            raise InputError(
                f"The ids of `features` repeat, or lack the nodes "
                f"{listed(wanted.filter(rows < 0).to_pylist())}. Give each node one row, or pass "
                "features.to_numpy() if the rows are in the nodes' order."
            )
        elif not is_default:
            log.warning("The ids of `features` name no node, so its rows are taken in order.")
    if not (free := [i for i in range(len(table.names)) if i not in taken]) and not table.declared:
        return Values()
    table = without_others(table, free)
    if not by_name:  # Else the table joins others first.
        table = _as_declared(table, roles, reading, may_lack=set(roles.edge_features))
    return _values_of(table, roles, reading, by_name)


def _named(roles: Roles) -> set[ColumnName]:
    return {name for kind in COLUMN_KINDS for name in getattr(roles, kind)}


def _as_declared(table: Table, roles: Roles, reading: Reading, may_lack: set[Any]) -> Table:
    """With the kinds that the user gave its columns, and with its markers blanked."""
    for kind in COLUMN_KINDS:
        for name in getattr(roles, kind):
            if table.position(name) is not None or not (roles.has_model or name in may_lack):
                table = declared(table, table.find(name, f"`{kind}`"), kind)
    return without_markers([Columns(table, list(range(len(table.names))))], roles, reading)[0]


def _values_of(table: Table, roles: Roles, reading: Reading, by_name: bool) -> Values:
    """Plain numbers become a matrix, so that a stored model also takes an array in their place."""
    by_name = by_name or bool(_named(roles)) or not all(map(is_typed_number, table.columns))
    first = reading.orders.setdefault("features", [] if by_name else table.names)
    places = {name: place for place, name in enumerate(table.names)}
    is_found, reader = len(places.keys() & first) == len(first), NumberReader(table, reading)
    if not first or (by_name and not is_found):
        return Values(reader)
    if lacking := [name for name in first if name not in places]:
        raise InputError(
            f"`features` lacks the columns {listed(lacking)}, which the model was trained on. Add "
            "them, or pass features.to_numpy() if its own are the same ones in the same order."
        )
    return Values(matrix=np.stack([reader.read(places[name]) for name in first], axis=1))


def _from_two_mode(matrix: Any, features: Any, given: Roles) -> RawGraph:
    if features is not None:
        raise InputError("A two-mode matrix takes no `features`. Pass DataFrames or a HeteroData.")
    tables = from_matrix(matrix, "the matrix")
    weight = "weight" if given.weight else None
    roles = Roles(
        source=SOURCE,
        target=TARGET,
        weight=weight,
        bipartite=True,
        edge_features=given.edge_features,
    )
    sides = [
        one_column("the matrix", name, np.arange(n))
        for name, n in zip((SOURCE, TARGET), matrix.shape, strict=True)
    ]
    raw = assemble(tables.edges, sides, None, roles, Reading())
    return replace(raw, ids=_as_given(raw.ids))
