"""From an edge table, a node table and feature rows to a `RawGraph`."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from aug_mae.arrays import Matrix, row_blocks
from aug_mae.errors import InputError
from aug_mae.ingest import graph_checks, kinds
from aug_mae.ingest.ends import find_ends
from aug_mae.ingest.labels import read_labels, read_split
from aug_mae.ingest.locating import Located, locate_roles, without_others
from aug_mae.ingest.markers import Columns, without_markers
from aug_mae.ingest.node_parts import joined_parts
from aug_mae.ingest.numbering import IdColumns, Numbering, number_nodes
from aug_mae.ingest.raw_graph import RawGraph, Values
from aug_mae.ingest.roles import Roles, id_spaces
from aug_mae.ingest.times import read_times
from aug_mae.ingest.twins import require_no_twin
from aug_mae.ingest.two_kinds import are_two_kinds
from aug_mae.io.feature_files import FeatureRows
from aug_mae.io.graph_tables import GRAPH
from aug_mae.io.numbers import NumberReader, is_typed_number
from aug_mae.io.reading import Reading
from aug_mae.io.table import Column, Table, factorise, listed, matches, positions_in, words
from aug_mae.memory import new_table

log = logging.getLogger(__name__)

ABOUT_DISTANCES = "A large weight counts as a close tie, so give distances to `edge_features`."
_DISTANCE_WORDS = {"dist", "distance", "km", "miles", "dissimilarity"}


def assemble(
    edge_table: Table,
    node_tables: Sequence[Table],
    features: FeatureRows | None,
    roles: Roles,
    reading: Reading,
    may_join: bool = True,
) -> RawGraph:
    """Without `may_join`, each node table is a kind of its own."""
    edges, nodes = locate_roles(edge_table, node_tables, roles)
    known = nodes[0].table.text(nodes[0].roles["id"]).unique() if len(nodes) == 1 else None
    ends = find_ends(edge_table, roles, reading, edges.taken, known)
    if may_join and (joined := joined_parts(nodes, edge_table, ends, roles)) is not None:
        edges, nodes = locate_roles(edge_table, joined, roles)
    _blank_markers(edges, nodes, roles, reading)
    edge_table = edges.table
    node_sides = [IdColumns(n.table, (n.roles["id"],), n.roles.get("graph_id")) for n in nodes]
    edge_side = IdColumns(edge_table, ends, edges.roles.get("graph_id"))
    unused = _describe(edge_side, node_sides, edges.taken)

    is_open = roles.bipartite is None and roles.type is None and roles.graph_id is None
    if roles.bipartite is None and id_spaces(edge_table, ends):
        roles = replace(roles, bipartite=True)
    elif is_open and len(nodes) < 2:
        roles = replace(roles, bipartite=are_two_kinds(edge_side, node_sides))
    if features is not None and (len(nodes) > 1 or (roles.bipartite and not nodes)):
        raise InputError(f"{features.origin} needs one table in `nodes`, whose rows it follows.")
    if features is not None and not nodes:
        node_sides = [_nodes_of_features(features, edge_side)]
    numbering, is_bipartite = _number(edge_side, node_sides, nodes, roles, reading)
    if unused and not (roles.has_model or roles.weight or roles.edge_features or roles.graph_id):
        reader = NumberReader(edge_table, deepcopy(reading))
        graph_checks.require_chosen_pairs(numbering.sources, numbering.targets, reader, unused)
    if not roles.has_model:
        unlisted = numbering.ids.filter(numbering.rows < 0)
        graph_checks.require_no_missing_ids(unlisted, numbering.ids, edge_table.origin, reading)
    _report_unlisted(numbering, node_sides, roles)

    fields = _examples(numbering, is_bipartite)
    fields["has_number_ids"] = any(
        is_typed_number(side.table.columns[position])
        for side in (edge_side, *node_sides)
        for position in (side.positions if roles.graph_id is None else [side.graph])
        if position is not None and (side is edge_side or roles.graph_id is not None)
    )
    if labels := _cells_of("label", edges, nodes, numbering):
        fields["labels"], fields["class_names"] = read_labels(*labels, roles.task, reading)
    if found := _cells_of("split", edges, nodes, numbering):
        fields["split"] = read_split(*found[:2])
    if found := _cells_of("name", edges, nodes, numbering):
        fields["names"] = found[0]
    if "time" in edges.roles:
        fields["times"] = read_times(NumberReader(edge_table, reading), edges.roles["time"])
    if "weight" in edges.roles:
        fields["weights"] = _read_weights(NumberReader(edge_table, reading), edges.roles["weight"])
    if edges.listed:
        fields["edge_values"] = Values(NumberReader(edge_table.select(edges.listed), reading))
    if numbering.kinds is None:
        fields["attributes"] = _values_of(numbering.rows, nodes, reading).attributes
    else:
        fields["by_kind"] = {
            name: _values_of(numbering.rows[numbering.kinds == kind], nodes, reading)
            for kind, name in enumerate(numbering.kind_names or [])
        }
    if features is not None:
        fields["matrix"] = _feature_rows(features, numbering, node_sides[0].table)
        fields["indices"] = features.indices
    raw = RawGraph(numbering.sources, numbering.targets, kinds=numbering.kinds, **fields)
    if labels and not roles.has_model:
        require_no_twin(raw, labels[0], labels[2])
    return raw


def _blank_markers(edges: Located, nodes: list[Located], roles: Roles, reading: Reading) -> None:
    weight = [edges.roles["weight"]] if "weight" in edges.roles else []
    parts = [Columns(edges.table, [*edges.listed, *weight], edges.roles.get("label"))]
    for own in nodes:
        inputs = [i for i in range(len(own.table.names)) if i not in own.roles.values()]
        parts.append(Columns(own.table, inputs, own.roles.get("label")))
    for own, table in zip((edges, *nodes), without_markers(parts, roles, reading), strict=True):
        own.table = table


def _number(
    edges: IdColumns, sides: list[IdColumns], nodes: list[Located], roles: Roles, reading: Reading
) -> tuple[Numbering, bool]:
    """Also returns whether the graph is bipartite."""
    if not (sides or roles.has_model or reading.shape == "edges"):
        graph_checks.require_no_lists(*edges.factorised, edges.table.origin)
    if not (roles.bipartite or roles.type is not None or len(nodes) > 1):
        if roles.source is None and not roles.has_model:
            graph_checks.require_links(edges.factorised[0], edges.table, edges.positions)
        if not sides:
            graph_checks.require_bare_ids(*edges.factorised, edges.table.origin)
        return number_nodes(edges, sides[0] if sides else None), False
    if roles.graph_id is not None:
        raise InputError(
            "A collection takes one node table, and neither `bipartite=True` nor `type`. "
            "A column of kinds serves as a feature by itself."
        )
    groups = kinds.groups_of(sides, [table.roles.get("type") for table in nodes])
    if roles.bipartite or (
        roles.bipartite is None and kinds.has_a_table_for_each_end(edges, groups)
    ):
        return kinds.number_sides(edges, groups), True
    return kinds.number_groups(edges, groups), False


def _report_unlisted(numbering: Numbering, sides: list[IdColumns], roles: Roles) -> None:
    absent = numbering.rows < 0
    if numbering.kinds is not None and kinds.UNKNOWN not in (numbering.kind_names or []):
        absent &= np.isin(numbering.kinds, numbering.kinds[~absent])  # A side may have no table.
    if sides and absent.any():
        origin = " or ".join(side.table.origin for side in sides)
        found = (
            f"{origin} has no row for the nodes {listed(numbering.ids.filter(absent).to_pylist())}."
        )
        if roles.lists_all_nodes:
            raise InputError(f"{found} Add them, or check whether both files count from 0 or 1.")
        log.warning("%s Their features count as missing.", found)


def _own_rows(rows: np.ndarray, nodes: list[Located]) -> list[np.ndarray]:
    """For each table, `rows` counted within it, or -1."""
    starts = np.cumsum([0, *(len(table.table) for table in nodes)])
    return [np.where((rows >= a) & (rows < b), rows - a, -1) for a, b in pairwise(starts)]


def _values_of(rows: np.ndarray, nodes: list[Located], reading: Reading) -> Values:
    """The columns with no role, of the table that holds `rows`."""
    found = []
    for located, own in zip(nodes, _own_rows(rows, nodes), strict=True):
        table, taken = located.table, {*located.roles.values(), located.table.lookup(GRAPH)}
        free = [i for i in range(len(table.names)) if i not in taken]
        if (free or table.declared) and (own >= 0).any():
            found.append(without_others(table, free).take(own))
    named = [table for table in found if any(table.names)]  # Not an index alone.
    if len(named) > 1:
        raise InputError(
            f"{' and '.join(table.origin for table in named)} have columns for one kind of "
            "node. Join them or, if they are of several kinds, rename the files or the kinds."
        )
    if not found:
        return Values()
    return Values(NumberReader((named or found)[0], reading))


def _cells_of(
    role: str, edges: Located, nodes: list[Located], numbering: Numbering
) -> tuple[Column, str, str] | None:
    """A cell for each example, and the column's place and name."""
    if holders := [table for table in nodes if role in table.roles]:
        joined = pa.chunked_array(
            n.table.text(n.roles[role]).combine_chunks()
            if role in n.roles
            else pa.nulls(len(n.table), pa.string())
            for n in nodes
        )
        cells = joined.take(pa.array(numbering.rows, mask=numbering.rows < 0)).fill_null("")
        holder, owners = holders[0], np.arange(len(numbering.ids))
    elif role in edges.roles:
        holder, owners, cells = edges, numbering.sources, edges.table.text(edges.roles[role])
    else:
        return None
    place = holder.table.place(holder.roles[role])
    if numbering.graph_index is not None:
        cells = _one_for_each_graph(cells, owners, numbering, place)
    return cells, place, holder.table.names[holder.roles[role]]


def _describe(edges: IdColumns, nodes: list[IdColumns], taken: set[int]) -> list[int]:
    """Returns the edges' columns that nothing reads."""
    for side in (edges, *nodes):
        log.info(
            "%s: %s rows%s, %s in %s.",
            side.table.origin,
            f"{len(side.table):,}",
            "" if side.table.has_header else " with no header",
            "ends" if side is edges else "ids",
            listed(side.table.names[i] or "the index" for i in side.positions),
        )
    names = edges.table.names
    used = {*taken, *edges.positions, edges.table.lookup(GRAPH)}
    if unused := [i for i in range(len(names)) if i not in used]:
        advice = "`weight` takes one as weights, and `edge_features` any as attributes."
        log.info("Edge columns not used: %s. %s", listed((names[i] for i in unused), 12), advice)
    return unused


def _nodes_of_features(features: FeatureRows, edges: IdColumns) -> IdColumns:
    """With no node table, the features list the nodes: by name, or else by row number."""
    count = features.matrix.shape[0]
    ids = pa.array(np.arange(count)).cast(pa.string()) if features.ids is None else features.ids
    if features.ids is None:
        used = edges.factorised[1]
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
    taken = new_table(len(rows), matrix.shape[1], np.result_type(matrix.dtype, np.float32))
    for block in row_blocks(*taken.shape):
        taken[block] = matrix[rows[block]]
    taken[rows < 0] = np.nan
    return taken


def _examples(numbering: Numbering, is_bipartite: bool) -> dict[str, Any]:
    node_ids = numbering.ids.to_numpy(zero_copy_only=False)
    if numbering.graph_index is None or numbering.graph_ids is None:
        sides = np.array(["source ", "target "], object)
        return {
            "node_ids": sides[numbering.kinds] + node_ids if is_bipartite else node_ids,
            "ids": node_ids,
            "output_order": numbering.listed_order,
            "is_bipartite": is_bipartite,
        }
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
    filled = np.asarray(pc.not_equal(texts, ""))[codes]
    codes, graphs = codes[filled], numbering.graph_index[owners][filled]
    chosen = np.full(len(numbering.graph_ids), -1)
    chosen[graphs] = codes
    if (differs := chosen[graphs] != codes).any():
        name = numbering.graph_ids[int(graphs[differs][0])].as_py()
        raise InputError(f"Graph {name!r} has several values in {place}. Give each graph one.")
    return pa.chunked_array([texts.take(pa.array(chosen, mask=chosen < 0)).fill_null("")])


def _read_weights(reader: NumberReader, position: int) -> np.ndarray:
    weights, place = reader.read(position), reader.table.place(position)
    name = words(reader.table.names[position])
    if _DISTANCE_WORDS & set(name) or name == ["length"]:  # The length of a call is no distance.
        log.warning("The weights in %s may be distances. %s", place, ABOUT_DISTANCES)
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
            "Rescale them, or give signed values to `edge_features`."
        )
    return weights.astype(np.float64)
