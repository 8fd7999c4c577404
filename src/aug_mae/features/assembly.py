"""From an edge table, a node table and feature rows to a `RawGraph`."""

import logging
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from aug_mae.arrays import Matrix
from aug_mae.errors import InputError
from aug_mae.features.labels import read_labels, read_split
from aug_mae.features.numbering import IdColumns, Numbering, number_nodes
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.roles import ColumnName, Roles, find_ends, find_id
from aug_mae.io.feature_files import FeatureRows
from aug_mae.io.formats import GRAPH
from aug_mae.io.numbers import Decimal, NumberReader, is_missing
from aug_mae.io.table import Column, Table, factorise, listed, matches, positions_in

log = logging.getLogger(__name__)


def assemble(
    edges: Table,
    nodes: Table | None,
    features: FeatureRows | None,
    roles: Roles,
    decimal: Decimal | None = None,
) -> RawGraph:
    in_nodes, in_edges = _locate_roles(edges, nodes, roles)
    node_side = None
    if nodes is not None:
        in_nodes["id"] = find_id(nodes, roles, set(in_nodes.values()))
        node_side = IdColumns(nodes, (in_nodes["id"],), in_nodes.get("graph_id"))
    known = node_side.ids()[0].unique() if node_side else None
    ends = find_ends(edges, roles, set(in_edges.values()), known)
    edge_side = IdColumns(edges, ends, in_edges.get("graph_id"))
    _describe(edge_side, node_side, set(in_edges.values()))

    if node_side is None and features is not None:
        node_side = _nodes_of_features(features, edge_side)
    numbering = number_nodes(edge_side, node_side)
    if node_side and (absent := numbering.rows < 0).any():
        log.warning(
            "%s has no row for the nodes %s. Their features count as missing.",
            node_side.table.origin,
            listed(numbering.ids.filter(absent).to_pylist()),
        )

    fields = _examples(numbering)
    for role in ("label", "split"):
        if nodes is not None and role in in_nodes:
            table, position, owners = nodes, in_nodes[role], np.arange(len(numbering.ids))
            cells = nodes.select([position]).take(numbering.rows).text(0)
        elif role in in_edges:
            table, position, owners = edges, in_edges[role], numbering.sources
            cells = edges.text(position)
        else:
            continue
        place = table.place(position)
        if numbering.graph_index is not None:
            cells = _one_for_each_graph(cells, owners, numbering, place)
        if role == "label":
            fields["labels"], fields["class_names"] = read_labels(cells, place)
        else:
            fields["split"] = read_split(cells, place)

    if "weight" in in_edges:
        fields["weights"] = _read_weights(NumberReader(edges, decimal), in_edges["weight"])
    if nodes is not None:
        taken = {*in_nodes.values(), nodes.lookup(GRAPH)}
        if free := [i for i in range(len(nodes.names)) if i not in taken]:
            fields["attributes"] = NumberReader(nodes.select(free).take(numbering.rows), decimal)
    if features is not None:
        assert node_side is not None
        fields["matrix"] = _feature_rows(features, numbering, node_side.table)
        fields["indices"] = features.indices
    return RawGraph(numbering.sources, numbering.targets, **fields)


def _locate_roles(
    edges: Table, nodes: Table | None, roles: Roles
) -> tuple[dict[str, int], dict[str, int]]:
    """The position of each named column, among the nodes' and among the edges'."""
    in_nodes: dict[str, int] = {}
    in_edges: dict[str, int] = {}
    if roles.split is not None and roles.label is None:
        raise InputError("`split` divides the labels for the probe. Add `label`.")
    if roles.weight is not None:
        in_edges["weight"] = edges.find(roles.weight, "`weight`")
    if nodes is None and roles.id is not None:
        raise InputError("`id` names a column of the node table. Add `nodes`.")

    def locate(role: str, name: ColumnName, option: str, may_be_in_edges: bool) -> None:
        if nodes is not None and (position := nodes.position(name)) is not None:
            in_nodes[role] = position
        elif may_be_in_edges and (nodes is None or edges.position(name) is not None):
            in_edges[role] = edges.find(name, option)
        elif nodes is None:
            raise InputError(f"{option} names a column of the node table. Add `nodes`.")
        else:
            nodes.find(name, option)

    is_collection = roles.graph_id is not None
    for role in ("graph_id", "label", "split"):
        if (name := getattr(roles, role)) is not None:
            locate(role, name, f"`{role}`", is_collection)
    if roles.graph_id is not None and (position := edges.position(roles.graph_id)) is not None:
        # A position means the node table's column, so the edges' must have the same name.
        is_same = nodes is None or "graph_id" not in in_nodes
        if is_same or edges.lookup(nodes.names[in_nodes["graph_id"]]) == position:  # type: ignore[union-attr]
            in_edges["graph_id"] = position
    for name in roles.ignore:
        locate(f"ignore {name}", name, "`ignore`", True)
    if roles.ignore:
        log.info("Left out, as asked: %s.", listed(roles.ignore, 12))
    return in_nodes, in_edges


def _describe(edges: IdColumns, nodes: IdColumns | None, taken: set[int]) -> None:
    for side, what in ((edges, "ends"), (nodes, "ids")):
        if side is not None:
            table = side.table
            log.info(
                "%s: %s rows%s, %s in %s.",
                table.origin,
                f"{len(table):,}",
                "" if table.has_header else " with no header",
                what,
                listed(table.names[i] for i in side.positions),
            )
    names = edges.table.names
    used = {*taken, *edges.positions, edges.table.lookup(GRAPH)}
    if unused := [name for i, name in enumerate(names) if i not in used]:
        log.info("Edge columns not used: %s. `weight` takes one as weights.", listed(unused, 12))


def _nodes_of_features(features: FeatureRows, edges: IdColumns) -> IdColumns:
    """With no node table, the features list the nodes: by name, or else by row number."""
    count = features.matrix.shape[0]
    ids = pa.array(np.arange(count)).cast(pa.string()) if features.ids is None else features.ids
    if features.ids is None:
        used = factorise(*edges.ids())[1]
        if len(stray := used.filter(positions_in(used, ids) < 0)):
            hint = "start the ids at 0" if matches(stray, str(count)).all() else "renumber the ids"
            raise InputError(
                f"With no node table, the ids must be the row numbers of {features.origin}, 0 to "
                f"{count - 1}, and {edges.table.origin} has {listed(stray.to_pylist())}. Add "
                f"`nodes` with the ids in the order of the rows, or {hint}."
            )
    return IdColumns(Table(features.origin, ["id"], [pa.chunked_array([ids], pa.string())]), (0,))


def _feature_rows(features: FeatureRows, numbering: Numbering, nodes: Table) -> Matrix:
    matrix, rows = features.matrix, numbering.rows
    if features.ids is not None:
        rows = positions_in(numbering.ids, pa.array(features.ids, pa.string()))
        absent = listed(numbering.ids.filter(rows < 0).to_pylist())
        if (rows < 0).mean() >= 0.5:
            raise InputError(
                f"{features.origin} lacks the nodes {absent}, and has ids such as "
                f"{listed(features.ids[:3])}. Write the ids the same way in all files."
            )
        if absent and features.origin != nodes.origin:
            log.warning("%s lacks the nodes %s, which get no features.", features.origin, absent)
    elif matrix.shape[0] != len(nodes):
        raise InputError(
            f"{features.origin} has {matrix.shape[0]:,} rows and {nodes.origin} has "
            f"{len(nodes):,}. They must list the same nodes in the same order."
        )
    if sp.issparse(matrix):
        return sp.vstack([matrix, sp.csr_array((1, matrix.shape[1]))], format="csr")[rows]
    taken = matrix[rows].astype(np.result_type(matrix.dtype, np.float32), copy=False)
    taken[rows < 0] = np.nan
    return taken


def _examples(numbering: Numbering) -> dict[str, Any]:
    node_ids = numbering.ids.to_numpy(zero_copy_only=False)
    if numbering.graph_index is None or numbering.graph_ids is None:
        return {"node_ids": node_ids, "ids": node_ids, "output_order": numbering.listed_order}
    first_seen = np.unique(numbering.graph_index[numbering.listed_order], return_index=True)[1]
    return {
        "node_ids": node_ids,
        "ids": numbering.graph_ids.to_numpy(zero_copy_only=False),
        "output_order": first_seen.argsort(),
        "offsets": np.searchsorted(numbering.graph_index, np.arange(len(first_seen) + 1)),
    }


def _one_for_each_graph(
    cells: Column, owners: np.ndarray, numbering: Numbering, place: str
) -> Column:
    """Each cell belongs to the graph of the node in `owners`. A graph's filled cells must agree."""
    assert numbering.graph_index is not None
    assert numbering.graph_ids is not None
    codes, texts = factorise(cells)
    filled = ~is_missing(texts)[codes]
    codes, graphs = codes[filled], numbering.graph_index[owners][filled]
    chosen = np.full(len(numbering.graph_ids), -1)
    chosen[graphs] = codes
    if (differs := chosen[graphs] != codes).any():
        name = numbering.graph_ids[int(graphs[differs][0])].as_py()
        raise InputError(f"Graph {name!r} has several values in {place}. Give each graph one.")
    return pa.chunked_array([texts.take(pa.array(chosen, mask=chosen < 0)).fill_null("")])


def _read_weights(reader: NumberReader, position: int) -> np.ndarray:
    weights, place = reader.read(position), reader.table.place(position)
    if (missing := np.isnan(weights)).any() and not missing.all():
        log.warning("%d weights are missing in %s, and get the median.", missing.sum(), place)
        weights = np.where(missing, np.nanmedian(weights), weights)
    return checked_weights(weights, place)


def checked_weights(weights: np.ndarray, place: str) -> np.ndarray:
    if (
        not np.isfinite(weights).all()
        or (weights < 0).any()
        or (len(weights) and not weights.any())
    ):
        raise InputError(
            f"The weights in {place} must be finite, not negative and not all zero. "
            "Rescale them, or use no weights."
        )
    return weights.astype(np.float64)
