"""Which columns hold the ends of the edges and the ids of the nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pyarrow as pa

from aug_mae.errors import InputError, require_choice
from aug_mae.features.shapes import is_period, require_ends_come_first
from aug_mae.io.table import (
    Table,
    factorise,
    is_row_numbers,
    listed,
    loose,
    matches,
    positions_in,
    words,
)

# A header's name, or a position.
ColumnName = str | int
Task = Literal["classification", "regression"]

# The earlier a pair, the surer: `start` and `end` may be dates beside `source` and `target`.
_END_WORDS = [
    *[("source", "target"), ("src", "dst"), ("src", "dest"), ("src", "tgt"), ("src", "trg")],
    *[("source", "destination"), ("source", "dest"), ("from", "to"), ("origin", "destination")],
    *[("origin", "dest"), ("sender", "receiver"), ("sender", "recipient"), ("citing", "cited")],
    *[("follower", "followee"), ("parent", "child"), ("head", "tail"), ("subject", "object")],
    *[("u", "v"), ("i", "j"), ("1", "2"), ("0", "1"), ("a", "b"), ("start", "end")],
]
_FILLER = {"id", "node", "vertex"}
_ID_NAMES = ("id", "nodeid", "node", "vertexid", "vertex", "identifier", "key", "name")
_ATTRIBUTES = {"weight", "w", "value", "count", "score", "type", "label", "time", "timestamp", ""}
_ATTRIBUTES |= {"rating", "id", "edgeid"}
_NEO4J_END = re.compile(r".*:(START|END)_ID(?:\((.+)\))?")


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, and how to take them. See `FileDataModule`.

    Attributes:
        lists_all_nodes: Whether a node that the node table lacks is an error.
    """

    source: ColumnName | None = None
    target: ColumnName | None = None
    weight: ColumnName | None = None
    id: ColumnName | None = None
    label: ColumnName | None = None
    split: ColumnName | None = None
    graph_id: ColumnName | None = None
    ignore: Sequence[ColumnName] = ()
    bipartite: bool | None = None
    type: ColumnName | None = None
    edge_features: Sequence[ColumnName] = ()
    text: Sequence[ColumnName] = ()
    task: Task | None = None
    lists_all_nodes: bool = False

    def __post_init__(self) -> None:
        require_choice("`task`", self.task or "regression", Task)

    def is_edge_header(self, row: list[str]) -> bool:
        asked = [self.source, self.target, self.weight, self.graph_id, *self.edge_features]
        # Weaker names, such as `a` and `b` or `n1` and `n2`, are as often ids as a header.
        pairs = _named_ends(row)
        is_sure = any(
            rank < _END_WORDS.index(("u", "v")) or "id" in words(row[first])
            for (rank, _), first, _ in pairs
        )
        return is_sure or _holds(row, asked) or any(map(_NEO4J_END.fullmatch, row[:100]))

    def is_node_header(self, row: list[str]) -> bool:
        asked = [self.id, self.label, self.split, self.graph_id, self.type]
        return _holds(row, [*asked, *self.text, *_ID_NAMES[:5]])


def _holds(row: list[str], names: Sequence[ColumnName | None]) -> bool:
    wanted = {loose(str(name)) for name in names if name is not None}
    return any(key in wanted and not key.isdigit() for key in map(loose, row) if key)


def _named_ends(names: list[str]) -> list[tuple[tuple[int, int], int, int]]:
    """Pairs of columns whose names differ in one pair of usual words, the likeliest first."""
    found = []
    split = [words(name) for name in names[:100]]
    for (i, first), (j, second) in combinations(enumerate(split), 2):
        if len(first) != len(second) or "".join(first).isdigit():
            continue
        differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
        extra = len(set(first) - _FILLER) - 1
        for ends, pair in (((i, j), differing), ((j, i), [p[::-1] for p in differing])):
            if len(pair) == 1 and pair[0] in _END_WORDS:
                found.append(((_END_WORDS.index(pair[0]), extra), *ends))
    return sorted(found)


def find_ends(
    edges: Table, roles: Roles, taken: set[int], node_ids: pa.Array | None
) -> tuple[int, int]:
    if (roles.source is None) != (roles.target is None):
        raise InputError("`source` and `target` go together. Give both, or neither.")
    if roles.source is not None and roles.target is not None:
        ends = edges.find(roles.source, "`source`"), edges.find(roles.target, "`target`")
        if ends[0] == ends[1]:
            raise InputError(f"`source` and `target` are both {edges.place(ends[0])}. Change one.")
        return ends

    free = [i for i in range(len(edges.names)) if i not in taken]
    if len(free) < 2:
        raise InputError(
            f"{edges.origin} needs two columns for the ends of an edge, and has "
            f"{listed(edges.names)}. Add the other, or name them with `source` and `target`."
        )
    marked = {m[1]: i for i in free if (m := _NEO4J_END.fullmatch(edges.names[i]))}
    if len(marked) == 2:
        return marked["START"], marked["END"]
    named = [pair for pair in _named_ends(edges.names) if not taken & set(pair[1:])]
    if len(free) > 3:
        named = [pair for pair in named if not is_period(edges, pair[1])]
    if named and (len(named) == 1 or named[0][0] != named[1][0]):
        return named[0][1:]
    if edges.has_header and len(free) > 2:
        free = [i for i in free if loose(edges.names[i]) not in _ATTRIBUTES]
    if node_ids is not None and len(free) > 2:
        known = [i for i in free if share_known(edges, i, node_ids) > 0.9]
        free = known if len(known) == 2 else free
    if len(keys := [i for i in free if words(edges.names[i])[-1:] == ["id"]]) == 2:
        free = keys
    if len(free) == 2 or (not edges.has_header and not _begins_with_row_numbers(edges, free)):
        if len(free) > 2:
            require_ends_come_first(edges, free[:3])
        return free[0], free[1]
    raise InputError(
        f"Cannot tell which columns of {edges.origin} are the ends of an edge: "
        f"{listed(edges.names, 12)}. Name them with `source` and `target`, or add "
        "`shape='matrix'` if it is an adjacency matrix."
    )


def id_spaces(edges: Table, ends: tuple[int, int]) -> list[str]:
    """The two kinds of node, if Neo4j's header puts the ends in different id spaces."""
    spaces = [m[2] for end in ends if (m := _NEO4J_END.fullmatch(edges.names[end])) and m[2]]
    return spaces if len(set(spaces)) == 2 else []


def are_named_as_ends(first: str, second: str) -> bool:
    return bool(_named_ends([first, second]))


def _begins_with_row_numbers(edges: Table, free: list[int]) -> bool:
    """As in `edge id, source, target` with no header, where the third column holds ids too."""
    first, second, third = (edges.text(i)[:10_000] for i in free[:3])
    if not matches(first, r"\d{1,15}").all() or len(third.unique()) < 3:
        return False
    is_running = (np.diff(np.asarray(first.cast(pa.int64()))) == 1).all()
    return bool(is_running and (positions_in(third, second.unique()) >= 0).mean() > 0.3)


def find_id(nodes: Table, roles: Roles, taken: set[int], edges: Table) -> tuple[Table, int]:
    """The column of ids. If that is a DataFrame's index, the table gains it as its last."""
    name, index = nodes.index or ("", None)
    if roles.id is not None and (index is None or loose(str(roles.id)) != loose(name) or not name):
        return nodes, nodes.find(roles.id, "`id`")
    position = _usual_id(nodes, taken)
    if index is None:
        return nodes, position
    if not name or name not in nodes.names:
        nodes = replace(nodes, names=[*nodes.names, name], columns=[*nodes.columns, index])
    last = nodes.names.index(name) if name else len(nodes.names) - 1

    def fit(column: int) -> float:
        """How well it covers the two columns of the edges that it covers best."""
        if pa.types.is_nested(nodes.columns[column].type):
            return -1
        if len(ids := nodes.text(column).unique()) < len(nodes) and roles.graph_id is None:
            return -1
        shares = (share_known(edges, i, ids) for i in range(min(len(edges.names), 6)))
        return sum(sorted(shares)[-2:])

    # An index with no name is often only the rows' numbers, which cover small ids by chance.
    own = nodes.names[position]
    if roles.id is not None or loose(name) in _ID_NAMES[:5]:
        return nodes, last
    if loose(own) in _ID_NAMES[:5] or (words(own)[-1:] == ["id"] and fit(position) > 0.5):
        return nodes, position
    lead = fit(last) - fit(position)
    return nodes, last if lead > 0 or (name and lead == 0) else position


def _usual_id(nodes: Table, taken: set[int]) -> int:
    free = [i for i in range(len(nodes.names)) if i not in taken] or [0]
    keys = {loose(nodes.names[i]): i for i in reversed(free)}
    is_unnamed = not nodes.names[free[0]]
    if is_unnamed and len(free) > 1 and is_row_numbers(nodes.columns[free[0]]):
        # An index that pandas wrote. It is the id only if the next column cannot be.
        following = nodes.text(free[1])
        if len(following.unique()) == len(nodes) and not matches(following, r".*\d\.\d.*").any():
            free = free[1:]
    first_is_id = is_unnamed or words(nodes.names[free[0]])[-1:] == ["id"]
    usual = _ID_NAMES[:5] if first_is_id else _ID_NAMES
    return next((keys[name] for name in usual if name in keys), free[0])


def share_known(table: Table, position: int, known: pa.Array) -> float:
    """The share of a column's distinct values that are among `known`."""
    if pa.types.is_nested(table.columns[position].type):
        return 0.0
    values = factorise(table.text(position))[1]
    return float((positions_in(values, known) >= 0).mean()) if len(values) else 0.0
