"""A whole graph as an edge table and a node table: from networkx, or from a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from aug_mae.errors import InputError
from aug_mae.io.frames import flat_table, to_column
from aug_mae.io.table import Table, one_column
from aug_mae.memory import require_memory

# No attribute is likely to have these names.
ID = "(node id)"
SOURCE = "(edge source)"
TARGET = "(edge target)"
GRAPH = "(graph number)"


@dataclass(frozen=True, eq=False)
class GraphTables:
    """With two node tables, the graph is bipartite: they list the sources and the targets.

    Attributes:
        has_rows: Whether it was read from rows of cells, on which `header` and `sep` act.
    """

    edges: Table
    nodes: list[Table]
    has_rows: bool = False

    @property
    def has_attributes(self) -> bool:
        return any(set(table.names) - {ID, GRAPH} for table in self.nodes)


def from_networkx(graphs: Sequence[nx.Graph], origin: str, both_ways: bool) -> GraphTables:
    """`both_ways` lists an undirected edge twice, for a model that keeps the edges' direction."""
    edges, nodes = [], []
    for number, graph in enumerate(graphs):
        if not len(graph):
            raise InputError(f"Graph {number} of {origin} has no nodes. Leave it out.")
        node_default, edge_default = (graph.graph.get(f"{k}_default", {}) for k in ("node", "edge"))
        for node, attributes in graph.nodes(data=True):
            nodes.append({ID: str(node), GRAPH: number, **node_default, **attributes})
        for first, second, attributes in graph.edges(data=True):
            is_mirrored = both_ways and not graph.is_directed() and first != second
            for source, target in [(first, second), (second, first)][: 1 + is_mirrored]:
                ends = {SOURCE: str(source), TARGET: str(target), GRAPH: number}
                edges.append({**ends, **edge_default, **attributes})
    return GraphTables(
        _from_records(edges, origin, SOURCE, TARGET), [_from_records(nodes, origin, ID)]
    )


def _from_records(records: list[dict[Any, Any]], origin: str, *first: str) -> Table:
    def values(key: Any) -> list[Any]:
        found: list[Any] = [record.get(key) for record in records]
        return [value.tolist() if hasattr(value, "tolist") else value for value in found]

    keys = dict.fromkeys([*first, GRAPH, *(key for record in records for key in record)])
    return flat_table(origin, ((str(key), to_column(values(key))) for key in keys))


def from_matrix(
    matrix: Any, origin: str, rows: Any = None, columns: Any = None, first_id: int = 0
) -> GraphTables:
    """An edge from row to column for each entry that is not zero.

    Rows and columns are two kinds of node unless they have the same ids, in any order.
    """
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not min(matrix.shape):
        raise InputError(
            f"{origin} must be a matrix of numbers, and is {matrix.dtype} of shape {matrix.shape}."
        )
    what = f"The {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns of {origin}"
    require_memory(200 * max(matrix.shape), what, "Check its shape.")
    rows, columns = (
        pa.array(np.arange(size) + first_id if ids is None else ids).cast(pa.string())
        for ids, size in zip((rows, columns), matrix.shape, strict=True)
    )
    entries = sp.coo_array(matrix, dtype=np.float64)
    entries.eliminate_zeros()
    parts = rows.take(entries.row), columns.take(entries.col), entries.data
    edges = Table(origin, [SOURCE, TARGET, "weight"], [pa.chunked_array([p]) for p in parts])
    if rows.sort().equals(columns.sort()):
        return GraphTables(edges, [one_column(origin, ID, rows)])
    return GraphTables(
        edges, [one_column(origin, SOURCE, rows), one_column(origin, TARGET, columns)]
    )
