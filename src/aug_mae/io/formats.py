"""Parquet, GraphML and networkx graphs as tables."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from aug_mae.errors import DAMAGE, InputError, first_line
from aug_mae.io.table import Column, Table, listed
from aug_mae.memory import require_memory

# No attribute is likely to have these names.
ID, SOURCE, TARGET, GRAPH = "(node id)", "(edge source)", "(edge target)", "(graph number)"


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and not content[:16].decode("latin1").isprintable()


def is_xml(content: bytes) -> bool:
    start = content[:400].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return bool(re.match(rb"<(\?xml|!--|!DOCTYPE|graphml|gexf)", start))


def read_parquet(content: bytes, origin: str) -> Table:
    try:
        file = pa.parquet.ParquetFile(pa.BufferReader(content))
        cells = file.metadata.num_rows * file.metadata.num_columns
        require_memory(32 * cells, f"Reading {origin}", "Use part of the graph.")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {origin} as Parquet ({first_line(error)}). Export it again."
        ) from error
    if not table.num_rows or not table.num_columns:
        raise InputError(f"{origin} has no rows. Export it again.")
    # pandas stores an index that has no name under this one.
    names = [re.sub(r"^__index_level_0__$", "", name) for name in table.column_names]
    return _flat_table(origin, zip(names, table.columns, strict=True))


def _flat_table(origin: str, named: Iterable[tuple[str, Column]]) -> Table:
    """A column of equally long vectors becomes a column for each of their entries."""
    names, columns = [], []
    for name, column in named:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
            column = pc.utf8_trim_whitespace(column.cast(pa.string()))
        is_list = isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
        lengths = pc.list_value_length(column).drop_null().unique() if is_list else []
        if len(lengths) == 1 and (width := lengths[0].as_py()):
            names += [f"{name}[{index}]" for index in range(width)]
            columns += [pc.list_element(column, index) for index in range(width)]
        else:
            names.append(name)
            columns.append(column)
    return Table(origin, names, columns)


def read_graphml(content: bytes, origin: str) -> nx.Graph:
    reader = nx.GraphMLReader(force_multigraph=True, edge_key_type=str)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Ports and keys with no type.
            bare = content.lstrip().replace(
                b"<graphml>", f'<graphml xmlns="{reader.NS_GRAPHML}">'.encode(), 1
            )
            graphs = list(reader(path=io.BytesIO(bare)))
    except (nx.NetworkXException, *DAMAGE) as error:
        raise InputError(
            f"Cannot read {origin} as GraphML ({first_line(error)}). Export it again."
        ) from error
    if len(graphs) != 1:
        raise InputError(f"{origin} holds {len(graphs)} GraphML graphs. Export one, as GraphML.")
    counts = Counter(node.get("id") for node in reader.xml.iter(f"{{{reader.NS_GRAPHML}}}node"))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"{origin} repeats the node ids {listed(repeated)}. Keep one of each.")
    return graphs[0]


def networkx_tables(graphs: Sequence[nx.Graph], origin: str) -> tuple[Table, Table]:
    """The edge table and the node table. An undirected edge is listed both ways."""
    edges, nodes = [], []
    for number, graph in enumerate(graphs):
        if not len(graph):
            raise InputError(f"Graph {number} of {origin} has no nodes. Leave it out.")
        node_default, edge_default = (graph.graph.get(f"{k}_default", {}) for k in ("node", "edge"))
        for node, attributes in graph.nodes(data=True):
            nodes.append({ID: str(node), GRAPH: number, **node_default, **attributes})
        for first, second, attributes in graph.edges(data=True):
            ways = {(first, second)} | (set() if graph.is_directed() else {(second, first)})
            for source, target in ways:
                ends = {SOURCE: str(source), TARGET: str(target), GRAPH: number}
                edges.append({**ends, **edge_default, **attributes})
    return _from_records(edges, origin, SOURCE, TARGET), _from_records(nodes, origin, ID)


def _from_records(records: list[dict[Any, Any]], origin: str, *first: str) -> Table:
    keys = dict.fromkeys([*first, GRAPH, *(key for record in records for key in record)])
    columns = ((str(key), _to_column([r.get(key) for r in records])) for key in keys)
    return _flat_table(origin, columns)


def _to_column(values: list[Any]) -> Column:
    values = [v.tolist() if hasattr(v, "tolist") else v for v in values]
    try:
        return pa.chunked_array([pa.array(values, None if values else pa.string())])
    except (pa.ArrowException, OverflowError):  # Mixed types.
        texts = [None if value is None or value is np.nan else str(value) for value in values]
        return pa.chunked_array([texts], pa.string())
