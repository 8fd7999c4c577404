"""Reading a graph's files, whatever their format."""

from dataclasses import replace
from pathlib import Path

from aug_mae.errors import InputError
from aug_mae.features.assembly import assemble
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.roles import Roles
from aug_mae.io import formats
from aug_mae.io.content import read_bytes
from aug_mae.io.delimited import Cells, read_cells
from aug_mae.io.feature_files import read_features
from aug_mae.io.header import apply_header
from aug_mae.io.numbers import Decimal
from aug_mae.io.table import Column, Table, as_text

_ID_COLUMNS = 4  # How far from the left an id is looked for, to tell a header from a row.


def read_graph(
    edge_path: Path,
    node_path: Path | None,
    feature_path: Path | None,
    roles: Roles,
    header: bool | None = None,
    decimal: Decimal | None = None,
) -> RawGraph:
    content, origin = read_bytes(edge_path), str(edge_path)
    features = None if feature_path is None else read_features(feature_path)
    if formats.is_xml(content):
        if node_path is not None:
            raise InputError(f"{origin} is GraphML, which holds its own nodes. Leave out `nodes`.")
        tables = formats.networkx_tables([formats.read_graphml(content, origin)], origin)
        roles = replace(roles, source=formats.SOURCE, target=formats.TARGET, id=formats.ID)
        return assemble(*tables, features, roles, decimal)

    edges = _read_table(content, origin)
    del content
    nodes = None if node_path is None else _read_table(read_bytes(node_path), str(node_path))
    edge_ids, node_ids = _id_columns(edges), _id_columns(nodes)
    if isinstance(edges, Cells):
        edges = apply_header(edges, roles.is_edge_header, node_ids, told=header)
    if isinstance(nodes, Cells):
        nodes = apply_header(nodes, roles.is_node_header, edge_ids, when_unsure=True)
    return assemble(edges, nodes, features, roles, decimal)


def _read_table(content: bytes, origin: str) -> Table | Cells:
    if formats.is_xml(content):
        raise InputError(f"{origin} is XML. Give a GraphML file to `edges` alone.")
    if formats.is_parquet(content):
        return formats.read_parquet(content, origin)
    return read_cells(content, origin)


def _id_columns(source: Table | Cells | None) -> list[Column]:
    if source is None:
        return []
    columns = (source.table if isinstance(source, Cells) else source).columns[:_ID_COLUMNS]
    return [as_text(column) for column in columns if column.type == "string"]
