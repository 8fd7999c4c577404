"""Reading a graph's files, whatever their format."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.ingest.assembly import assemble
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.ingest.roles import Roles
from aug_mae.io.delimited import Cells
from aug_mae.io.feature_files import read_features
from aug_mae.io.graph_tables import ID, SOURCE, TARGET, GraphTables
from aug_mae.io.header import apply_header, below_titles
from aug_mae.io.matrices import as_matrix, has_named_margins
from aug_mae.io.readers import read_edges, read_nodes
from aug_mae.io.reading import Reading
from aug_mae.io.stacking import require_same_columns, stacked
from aug_mae.io.table import Column, Table, as_text, listed, positions_in

Part = Table | Cells | GraphTables

_ID_COLUMNS = 4  # How far from the left an id is looked for, to tell a header from a row.


def read_graph(
    edge_paths: Sequence[Path],
    node_paths: Sequence[Path],
    feature_path: Path | None,
    roles: Roles,
    reading: Reading,
    directed: bool = False,
) -> RawGraph:
    parts = [_read_part(path, roles, reading, directed) for path in edge_paths]
    features = None if feature_path is None else read_features(feature_path)
    tables = [read_nodes(path, reading) for path in node_paths]
    if roles.bipartite is None and any(isinstance(p, Cells) and p.is_bipartite for p in parts):
        roles = replace(roles, bipartite=True)

    edge_ids = [column for part in parts for column in _id_columns(part)]
    edges = _joined(
        parts, [column for own in tables for column in _id_columns(own)], roles, reading
    )
    nodes = [
        apply_header(table, roles.is_node_header, edge_ids, when_unsure=True)
        if isinstance(table, Cells)
        else table
        for table in tables
    ]
    if isinstance(edges, GraphTables):
        edges, nodes, roles = take_whole_graph(edges, nodes, roles)
    raw = assemble(edges, nodes, features, roles, reading)
    del parts, edges, edge_ids
    pa.default_memory_pool().release_unused()
    return raw


def _read_part(path: Path, roles: Roles, reading: Reading, directed: bool) -> Part:
    is_named = reading.shape is None and roles.source is not None
    part = read_edges(path, replace(reading, shape="edges") if is_named else reading, directed)
    if isinstance(part, Table) and reading.shape in ("matrix", "adjlist", "sif"):
        raise InputError(f"Parquet is read as a row for each edge. Save {path} as CSV or .npz.")
    if isinstance(part, Cells) and len(part.table) and _may_be_matrix(part, roles, reading):
        part = as_matrix(part, reading) or part
    if isinstance(part, GraphTables) and not roles.has_model:  # Else the options may be its own.
        idle = {"source": roles.source, "target": roles.target}
        idle |= {} if part.has_rows else {"header": reading.header, "sep": reading.sep}
        if given := [f"`{name}`" for name, value in idle.items() if value is not None]:
            raise InputError(
                f"{path} is a matrix or a whole graph, and no list of edges. "
                f"Leave out {' and '.join(given)}."
            )
    return part


def _joined(
    parts: list[Part], node_ids: list[Column], roles: Roles, reading: Reading
) -> Table | GraphTables:
    tables: list[Table] = []
    for part in parts:
        if isinstance(part, GraphTables):
            if len(parts) > 1:
                raise InputError(
                    f"Only tables of edges are joined, and {part.edges.origin} is a whole graph. "
                    "Give it alone, or export its edges as CSV."
                )
            return part
        if isinstance(part, Cells):
            _require_two_columns(part.table)
            earlier = [column for table in tables for column in _id_columns(table)]
            is_named = partial(_is_edge_header, roles=roles, first=tables[0] if tables else None)
            part = apply_header(part, is_named, node_ids + earlier, told=reading.header)
        tables.append(part)
    require_same_columns(tables, "`edges`")
    return stacked(tables)


def _is_edge_header(row: list[str], roles: Roles, first: Table | None) -> bool:
    if first is not None and first.has_header and sorted(row) == sorted(first.names):
        return True
    return roles.is_edge_header(row)


def _may_be_matrix(cells: Cells, roles: Roles, reading: Reading) -> bool:
    if reading.shape is not None:
        return reading.shape == "matrix"
    if roles.source is not None:
        return has_named_margins(cells, reading)
    top = [column[0].as_py() for column in cells.table.columns]
    return roles.graph_id is None and not any(map(roles.is_edge_header, [top, *cells.above[-1:]]))


def _require_two_columns(table: Table) -> None:
    if len(table.names) == 1 and len(table):
        raise InputError(
            f"{table.origin} needs two columns for the ends of an edge, and has rows such as "
            f"{listed(table.columns[0][-1:].to_pylist())}. Name its separator with `sep`, or save "
            "it with commas or tabs."
        )


def _id_columns(source: Part) -> list[Column]:
    source = source.edges if isinstance(source, GraphTables) else source
    columns = below_titles(source.table) if isinstance(source, Cells) else source.columns
    return [as_text(column) for column in columns[:_ID_COLUMNS] if column.type == "string"]


def take_whole_graph(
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
