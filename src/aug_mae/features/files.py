"""Reading a graph's files, whatever their format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.features.assembly import assemble
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.roles import Roles
from aug_mae.io.delimited import Cells
from aug_mae.io.feature_files import read_features
from aug_mae.io.graph_tables import ID, SOURCE, TARGET, GraphTables
from aug_mae.io.header import apply_header
from aug_mae.io.matrices import as_matrix
from aug_mae.io.readers import read_edges, read_nodes
from aug_mae.io.reading import Reading
from aug_mae.io.table import Column, Table, as_text, listed, positions_in

_ID_COLUMNS = 4  # How far from the left an id is looked for, to tell a header from a row.


def read_graph(
    edge_path: Path,
    node_paths: Sequence[Path],
    feature_path: Path | None,
    roles: Roles,
    reading: Reading,
    directed: bool = False,
) -> RawGraph:
    if reading.shape is None and roles.source is not None:
        reading = replace(reading, shape="edges")
    edges = read_edges(edge_path, reading, both_ways=directed)
    if isinstance(edges, Table) and reading.shape == "matrix":
        raise InputError(f"No matrix is read from Parquet. Save {edge_path} as CSV or .npz.")
    features = None if feature_path is None else read_features(feature_path)
    tables = [read_nodes(path, reading) for path in node_paths]
    if isinstance(edges, Cells) and _may_be_matrix(edges, roles, reading):
        edges = as_matrix(edges, reading) or edges

    edge_ids = _id_columns(edges.edges if isinstance(edges, GraphTables) else edges)
    if isinstance(edges, Cells):
        _require_two_columns(edges.table)
        if edges.is_bipartite and roles.bipartite is None:
            roles = replace(roles, bipartite=True)
        node_ids = [column for table in tables for column in _id_columns(table)]
        edges = apply_header(edges, roles.is_edge_header, node_ids, told=reading.header)
    nodes = [
        apply_header(table, roles.is_node_header, edge_ids, when_unsure=True)
        if isinstance(table, Cells)
        else table
        for table in tables
    ]
    if isinstance(edges, GraphTables):
        edges, nodes, roles = _take_whole_graph(edges, nodes, roles)
    raw = assemble(edges, nodes, features, roles, reading)
    del edges, edge_ids
    pa.default_memory_pool().release_unused()
    return raw


def _may_be_matrix(cells: Cells, roles: Roles, reading: Reading) -> bool:
    if reading.shape is not None or not len(cells.table):
        return reading.shape == "matrix" and len(cells.table) > 0
    top = [column[0].as_py() for column in cells.table.columns]
    return roles.graph_id is None and not any(map(roles.is_edge_header, [top, *cells.above[-1:]]))


def _require_two_columns(table: Table) -> None:
    if len(table.names) == 1 and len(table):
        raise InputError(
            f"{table.origin} needs two columns for the ends of an edge, and has rows such as "
            f"{listed(table.columns[0][-1:].to_pylist())}. Name its separator with `sep`, or save "
            "it with commas or tabs."
        )


def _id_columns(source: Table | Cells) -> list[Column]:
    columns = (source.table if isinstance(source, Cells) else source).columns[:_ID_COLUMNS]
    return [as_text(column) for column in columns if column.type == "string"]


def _take_whole_graph(
    graph: GraphTables, given: list[Table], roles: Roles
) -> tuple[Table, list[Table], Roles]:
    """A file that lists its own nodes. If it says nothing else about them, `given` may."""
    roles, origin = replace(roles, source=SOURCE, target=TARGET), graph.edges.origin
    if len(graph.nodes) == 2:
        return graph.edges, given or graph.nodes, replace(roles, bipartite=True)
    if given and graph.has_attributes:
        raise InputError(f"{origin} holds its own nodes. Leave out `nodes`.")
    if given:
        return graph.edges, given, replace(roles, lists_all_nodes=True)
    edges, nodes = graph.edges, graph.nodes[0]
    if roles.id is None or (position := nodes.find(roles.id, "`id`")) == 0:
        return edges, [nodes], replace(roles, id=ID)

    old, new = nodes.text(0).combine_chunks(), nodes.text(position)
    if (blank := positions_in(new, pa.array([""])) == 0).any():
        raise InputError(
            f"The nodes {listed(old.filter(blank).to_pylist())} have no value in "
            f"{nodes.place(position)}. Fill it in, or leave out `id`."
        )
    ends = [new.take(positions_in(column, old)) for column in edges.columns[:2]]
    return (
        replace(edges, columns=[*ends, *edges.columns[2:]]),
        [nodes.select(range(1, len(nodes.names)))],
        replace(roles, id=nodes.names[position]),
    )
