"""Numbering the nodes of a user's tables, in an order that the order of the rows cannot change."""

import logging
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.arrays import row_blocks
from aug_mae.errors import InputError
from aug_mae.ingest.roles import share_known
from aug_mae.io.table import Column, Table, factorise, listed, matches, positions_in

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Numbering:
    """Nodes are sorted by graph, then by id.

    Attributes:
        rows: Each node's row in the node table, or -1.
        listed_order: The nodes as the files list them: the node table's first.
        graph_index: Each node's place in `graph_ids`, in a collection.
        kinds: Each node's place in `kind_names`, if the nodes are of several kinds.
    """

    ids: pa.Array
    sources: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    listed_order: np.ndarray
    graph_index: np.ndarray | None = None
    graph_ids: pa.Array | None = None
    kinds: np.ndarray | None = None
    kind_names: list[str] | None = None


@dataclass(frozen=True, eq=False)
class IdColumns:
    """A table, its columns of node ids, and its column of graph ids if it has one."""

    table: Table
    positions: tuple[int, ...]
    graph: int | None = None

    def ids(self) -> list[Column]:
        return [self._filled(position) for position in self.positions]

    @cached_property
    def factorised(self) -> tuple[np.ndarray, pa.Array]:
        """As `factorise` gives for the ids. Whole numbers become text only once each."""
        columns = [self.table.columns[position] for position in self.positions]
        if not len(self.table) or not all(
            pa.types.is_signed_integer(c.type) and not c.null_count for c in columns
        ):
            return factorise(*self.ids())
        widest = max((column.type for column in columns), key=lambda kind: kind.bit_width)
        codes, numbers = factorise(*(column.cast(widest) for column in columns))
        return codes, numbers.cast(pa.string())

    def graph_ids(self) -> list[Column]:
        return [] if self.graph is None else [self._filled(self.graph)]

    def _filled(self, position: int) -> Column:
        column = self.table.text(position)
        if (row := pc.index(column, "").as_py()) >= 0:
            if {"_labels", "_start", "_end"} <= set(self.table.names):
                raise InputError(
                    f"{self.table.origin} holds nodes and edges in one table, as Neo4j exports "
                    "them. Export them apart, with APOC's bulkImport, or as GraphML."
                )
            cells = [other[row].as_py() for other in self.table.columns[:6]]
            raise InputError(
                f"There is an empty id in {self.table.place(position)}, in the row "
                f"{listed(cells, 6)}. Fill it in, or delete the row."
            )
        return column


def number_nodes(edges: IdColumns, nodes: IdColumns | None) -> Numbering:
    """`edges` may have one end alone, which then counts as the source and as the target."""
    listed_rows, num_edges = len(nodes.table) if nodes else 0, len(edges.table)
    codes, names = edges.factorised
    if nodes:
        renumbered, names = factorise(*nodes.ids(), pa.chunked_array([names]))
        codes = np.concatenate([renumbered[:listed_rows], renumbered[listed_rows:][codes]])
    _require_sound_ids(names, codes[listed_rows:], edges, nodes)
    codes, names = _sorted(codes, names)
    if edges.graph is None and (nodes is None or nodes.graph is None):
        keys, index, graph_ids = np.arange(len(names)), codes, None
        row_keys = codes[:listed_rows]
    else:
        keys, index, row_keys, graph_ids = _number_within_graphs(codes, len(names), edges, nodes)

    # A node table with no graph column serves every graph that has the id.
    is_shared = graph_ids is not None and nodes is not None and nodes.graph is None
    rows = np.full(len(names) if is_shared else len(keys), -1)
    rows[row_keys] = np.arange(listed_rows)
    if nodes and (repeated := rows[row_keys] != np.arange(listed_rows)).any():
        raise InputError(
            f"The ids {listed(nodes.ids()[0].filter(repeated).unique().to_pylist())} come more "
            f"than once in {nodes.table.place(nodes.positions[0])}. Keep one row for each node, "
            "or name the right column with `id`."
        )

    own, ends = np.split(index, [len(index) - len(edges.positions) * num_edges])
    sources, targets = ends[:num_edges], ends[len(ends) - num_edges :]
    first_seen = np.empty(len(keys), np.int64)
    for rows_of_edges in reversed(list(row_blocks(num_edges, 2))):
        mentions = np.stack([sources[rows_of_edges], targets[rows_of_edges]], axis=1).ravel()
        places = len(own) + 2 * rows_of_edges.start + np.arange(len(mentions))
        first_seen[mentions[::-1]] = places[::-1]
    first_seen[own] = np.arange(len(own))
    graph_index, name_index = np.divmod(keys, len(names))
    return Numbering(
        names.take(name_index),
        sources,
        targets,
        rows[name_index] if is_shared else rows,
        first_seen.argsort(),
        None if graph_ids is None else graph_index,
        graph_ids,
    )


def _sorted(codes: np.ndarray, names: pa.Array) -> tuple[np.ndarray, pa.Array]:
    order = np.asarray(pc.sort_indices(names))
    rank = np.empty(len(order), codes.dtype)
    rank[order] = np.arange(len(order))
    return rank[codes], names.take(order)


def _number_within_graphs(
    codes: np.ndarray, num_names: int, edges: IdColumns, nodes: IdColumns | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, pa.Array]:
    """A node is a graph with an id in it. Returns their keys, and each mention's and row's."""
    listed_rows, node_graphs = (len(nodes.table), nodes.graph_ids()) if nodes else (0, [])
    graphs, graph_ids = _sorted(*factorise(*node_graphs, *edges.graph_ids() * 2))
    row_codes = codes[:listed_rows]
    if edges.graph is None:
        if len(np.unique(row_codes)) < listed_rows:
            raise InputError(
                f"Node ids repeat, so {edges.table.origin} needs the `graph_id` column too. Add it."
            )
        graph_of = np.full(num_names, -1)
        graph_of[row_codes] = graphs
        graphs = graph_of[codes]
        first, second = graphs[listed_rows:].reshape(2, -1)
        if (stray := (first != second) | (first < 0)).any():
            ends = [column[int(stray.argmax())].as_py() for column in edges.ids()]
            raise InputError(
                f"The edge {listed(ends)} in {edges.table.origin} does not lie within one graph "
                "of the node table. Delete it, or mend the `graph_id` column."
            )
    elif not node_graphs:
        codes = codes[listed_rows:]
    keys, index = np.unique(graphs.astype(np.int64) * num_names + codes, return_inverse=True)
    return keys, index, index[:listed_rows] if node_graphs else row_codes, graph_ids


def _require_sound_ids(
    names: pa.Array, end_codes: np.ndarray, edges: IdColumns, nodes: IdColumns | None
) -> None:
    """`names` are in order of appearance, so those of the node table come first."""
    origin = edges.table.origin
    if len(broken := names.filter(pc.match_substring(names, "\n"))):
        raise InputError(
            f"The id {listed(broken.to_pylist(), 1)} runs over several lines. "
            "Look for a quote that is not closed."
        )
    known = names[: len(nodes.ids()[0].unique())] if nodes else names[:0]
    is_used = np.zeros(len(names), bool)
    is_used[end_codes] = True
    unknown = names[len(known) :]
    if nodes and len(unknown) >= is_used.sum() / 2 > 0:
        raise _mismatch(unknown, names.filter(is_used), known, edges, nodes)

    _require_numbers_written_alike(names)
    lower = pc.utf8_lower(names)
    if nodes and (twins := positions_in(lower[len(known) :], lower[: len(known)]) >= 0).any():
        raise InputError(
            f"The ids {listed(unknown.filter(twins).to_pylist())} in {origin} are in another "
            f"letter case in {nodes.table.origin}. Write all ids one way."
        )
    if (
        not nodes
        and (twins := np.bincount(c := factorise(pa.chunked_array([lower]))[0])[c] > 1).any()
    ):
        examples = listed(sorted(names.filter(twins).to_pylist(), key=str.lower), 4)
        log.warning("Ids that differ in letter case alone are different nodes: %s.", examples)
    if (
        nodes
        and not is_used[len(known) - 1]
        and matches(known[-1:], "(?i)(grand )?(totals?|sum):?")[0]
    ):
        raise InputError(f"The last row of {nodes.table.origin} looks like a total. Delete it.")


def _require_numbers_written_alike(names: pa.Array) -> None:
    written = names.filter(matches(names, r"-?\d+([.,]0+|([.,]\d+)?[eE]\+\d\d?)")).to_pylist()
    whole = [format(Decimal(text.replace(",", ".")).normalize(), "f") for text in written]
    padded = [re.sub(r"[.,]0+$", "", text) for text in written]  # `007.0` is `007`.
    for plain in (whole, padded) if written else ():
        twins = (positions_in(pa.array(plain), names) >= 0) & (np.array(plain) != written)
        if twins.any():
            pair = [side[int(twins.argmax())] for side in (written, plain)]
            raise InputError(f"The ids {listed(pair)} may be one node. Write all ids one way.")
    if rounded := [text for text in written if re.fullmatch(r"\d[.,]\d{1,5}E\+[1-9]\d", text)]:
        raise InputError(
            f"The ids {listed(rounded)} look like long numbers that a spreadsheet has rounded. "
            "Export the graph again from its source, with the ids as text."
        )


def _mismatch(
    unknown: pa.Array, used: pa.Array, known: pa.Array, edges: IdColumns, nodes: IdColumns
) -> InputError:
    table, fix = nodes.table, "Write the ids the same way in both files."
    plain = [i for i, column in enumerate(table.columns) if not pa.types.is_nested(column.type)]
    covered = {i: (positions_in(used, table.text(i).unique()) >= 0).mean() for i in plain}
    ends = [i for i in range(len(edges.table.names)) if share_known(edges.table, i, known) > 0.5]
    if covered[best := max(covered, key=covered.__getitem__)] > 0.5:
        name = table.names[best] or best
        fix = f"Its column {name!r} holds {covered[best]:.0%} of them: add `id={name!r}`."
    elif len(ends) >= 2:
        fix = f"The edges' columns {listed(edges.table.names[i] for i in ends)} do match: name "
        fix += "them with `source` and `target`."
    return InputError(
        f"{len(unknown):,} of the {len(used):,} ids in {edges.table.origin}, such as "
        f"{listed(unknown[:3].to_pylist())}, are not in {table.place(nodes.positions[0])}, which "
        f"has ids such as {listed(known[:3].to_pylist())}. {fix}"
    )
