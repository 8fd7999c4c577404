"""Which columns hold the ends of the edges and the ids of the nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import pyarrow as pa

from aug_mae.errors import require_choice
from aug_mae.io.table import (
    Table,
    factorise,
    is_row_numbers,
    loose,
    matches,
    positions_in,
    words,
)
from aug_mae.options import ColumnName, ColumnOptions, LabelOptions, Task

# The earlier a pair, the surer: `start` and `end` may be dates beside `source` and `target`.
_END_WORDS = [
    *[("source", "target"), ("src", "dst"), ("src", "dest"), ("src", "tgt"), ("src", "trg")],
    *[("source", "destination"), ("source", "dest"), ("from", "to"), ("origin", "destination")],
    *[("origin", "dest"), ("sender", "receiver"), ("sender", "recipient"), ("citing", "cited")],
    *[("follower", "followee"), ("parent", "child"), ("head", "tail"), ("subject", "object")],
    *[("u", "v"), ("i", "j"), ("1", "2"), ("0", "1"), ("a", "b"), ("start", "end")],
]
WEAK_NAMES = _END_WORDS.index(("u", "v"))
_FILLER = {"id", "node", "vertex"}
_ID_NAMES = ("id", "nodeid", "node", "vertexid", "vertex", "identifier", "key", "name")
NEO4J_END = re.compile(r".*:(START|END)_ID(?:\((.+)\))?")


@dataclass(kw_only=True)
class Roles(ColumnOptions, LabelOptions):
    """The columns that the user named, and how to take them.

    Attributes:
        lists_all_nodes: Whether a node that the node table lacks is an error.
        has_model: Whether a stored model reads the data, so that its encoding is settled.
        known_kinds: That model's kinds of node.
        was_read: Whether the model's own run read these very files, so that nothing is in doubt.
    """

    lists_all_nodes: bool = False
    has_model: bool = False
    known_kinds: Sequence[str] = ()
    was_read: bool = False

    def __post_init__(self) -> None:
        require_choice("`task`", self.task or "regression", Task)

    def is_edge_header(self, row: list[str]) -> bool:
        asked = [
            self.source,
            self.target,
            self.weight,
            self.time,
            self.graph_id,
            *self.edge_features,
        ]
        # Weaker names, such as `a` and `b` or `n1` and `n2`, are as often ids as a header.
        pairs = named_ends(row)
        is_sure = any(
            rank < WEAK_NAMES or {"id", "vertex"} & set(words(row[first]))
            for (rank, _), first, _ in pairs
        )
        return is_sure or _holds(row, asked) or any(map(NEO4J_END.fullmatch, row[:100]))

    def is_node_header(self, row: list[str]) -> bool:
        asked = [self.id, self.label, self.split, self.name, self.graph_id, self.type]
        return _holds(row, [*asked, *self.text, *self.categories, *self.numbers, *_ID_NAMES[:5]])


def _holds(row: list[str], names: Sequence[ColumnName | None]) -> bool:
    wanted = {loose(str(name)) for name in names if name is not None}
    return any(key in wanted and not key.isdigit() for key in map(loose, row) if key)


def named_ends(names: list[str]) -> list[tuple[tuple[int, int], int, int]]:
    """Pairs of columns whose names differ in one pair of usual words, the likeliest first."""
    found = []
    split = [words(name) for name in names[:100]]
    for (i, first), (j, second) in combinations(enumerate(split), 2):
        if len(first) != len(second) or "".join(first).isdigit():
            continue
        differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
        if is_in_series(first, split):
            continue
        extra = len(set(first) - _FILLER) - 1
        for ends, pair in (((i, j), differing), ((j, i), [p[::-1] for p in differing])):
            if len(pair) == 1 and pair[0] in _END_WORDS:
                found.append(((_END_WORDS.index(pair[0]), extra), *ends))
    return sorted(found)


def is_in_series(name: list[str], names: list[list[str]]) -> bool:
    """`friend1` and `friend2` are no pair beside `friend3`. Each name is given as its words."""
    if not (name and name[-1].isdigit()):
        return False
    return sum(own[:-1] == name[:-1] and "".join(own[-1:]).isdigit() for own in names) > 2


def id_spaces(edges: Table, ends: tuple[int, int]) -> list[str]:
    """The two kinds of node, if Neo4j's header puts the ends in different id spaces."""
    spaces = [m[2] for end in ends if (m := NEO4J_END.fullmatch(edges.names[end])) and m[2]]
    return spaces if len(set(spaces)) == 2 else []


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
