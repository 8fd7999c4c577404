"""Which two columns are the ends of the edges: guessed by name, and checked by their values."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pyarrow as pa

from aug_mae.arrays import sample_rows
from aug_mae.errors import InputError
from aug_mae.ingest.roles import (
    NEO4J_END,
    WEAK_NAMES,
    Roles,
    is_in_series,
    named_ends,
    share_known,
)
from aug_mae.io.numbers import is_missing, is_number
from aug_mae.io.reading import Reading
from aug_mae.io.table import (
    Column,
    Table,
    as_text,
    factorise,
    listed,
    loose,
    matches,
    overlap,
    positions_in,
    words,
)

Ends = tuple[int, int]

_SAMPLED_ROWS = 100_000
_COMPARED_COLUMNS = 8
_FEWEST_ROWS = 5  # Fewer may well link just the nodes 0 and 1.
_ATTRIBUTES = {"weight", "w", "value", "count", "score", "type", "label", "time", "timestamp", ""}
_ATTRIBUTES |= {"rating", "id", "edgeid"}
_ROW_WORDS = {"id", "edge", "index", "row", "unnamed"}
_TIME_WORDS = {"time", "timestamp", "date", "year", "day", "at"}
_CALENDAR = r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|\d\d?:\d\d.*"
_TIME = rf"1\d{{9}}(\d{{3}}|\.\d+)?|{_CALENDAR}"
_FLAG = r"(?i)[01](\.0)?|true|false|yes|no"
_FRACTION = r"-?\d*[.,]\d+"


def find_ends(
    edges: Table, roles: Roles, reading: Reading, taken: set[int], node_ids: pa.Array | None
) -> Ends:
    if (roles.source is None) != (roles.target is None):
        raise InputError("`source` and `target` go together. Give both, or neither.")
    free = [i for i in range(len(edges.names)) if i not in taken]
    if roles.source is not None and roles.target is not None:
        ends = edges.find(roles.source, "`source`"), edges.find(roles.target, "`target`")
        if ends[0] == ends[1]:
            raise InputError(f"`source` and `target` are both {edges.place(ends[0])}. Change one.")
        if reading.shape != "edges" and not roles.has_model:
            _require_no_flags(edges, ends, roles)
        reading.orders.setdefault("ends", [edges.names[end] for end in ends])
        return ends

    trained = reading.orders.get("ends", [])
    known = [i for name in trained for i in free if edges.names[i] == name]
    if len(known) == 2 and (edges.has_header or roles.was_read):
        return known[0], known[1]
    ends = _guess(edges, free, node_ids)
    if not roles.was_read:
        _require_no_flags(edges, ends, roles)
        others = [
            i for i in free if i not in ends and not pa.types.is_nested(edges.columns[i].type)
        ]
        if others and edges.has_header:
            _require_no_rival(edges, ends, others)
        elif others:
            _require_ends_come_first(edges, [*ends, *others])
    reading.orders.setdefault("ends", [edges.names[end] for end in ends])
    return ends


def _guess(edges: Table, free: list[int], node_ids: pa.Array | None) -> Ends:
    if len(free) < 2:
        raise InputError(
            f"{edges.origin} needs two columns for the ends of an edge, and has "
            f"{listed(edges.names)}. Add the other, or name them with `source` and `target`."
        )
    marked = {m[1]: i for i in free if (m := NEO4J_END.fullmatch(edges.names[i]))}
    if len(marked) == 2:
        return marked["START"], marked["END"]
    named = [pair for pair in named_ends(edges.names) if set(pair[1:]) <= set(free)]
    if len(free) > 3:
        named = [pair for pair in named if not _is_named_as_period(edges, pair[1])]
    if named and (len(named) == 1 or named[0][0] != named[1][0]):
        return named[0][1:]
    if edges.has_header and len(free) > 2:
        free = [i for i in free if loose(edges.names[i]) not in _ATTRIBUTES]
    if node_ids is not None and len(free) > 2:
        known = [i for i in free if share_known(edges, i, node_ids) > 0.9]
        free = known if len(known) == 2 else free
    if len(keys := [i for i in free if words(edges.names[i])[-1:] == ["id"]]) == 2:
        free = keys
    if len(free) == 2 or not edges.has_header:
        return free[0], free[1]
    names = [words(name) for name in edges.names[:100]]
    is_list = is_in_series(names[-1], names) and not is_in_series(names[0], names)
    if is_list and not matches(_start(edges, len(names) - 1), f"{_FLAG}|").all():
        raise _lists_neighbours(edges)
    raise InputError(
        f"Cannot tell which columns of {edges.origin} are the ends of an edge: "
        f"{listed(edges.names, 12)}. Name them with `source` and `target`, or add "
        "`shape='matrix'` if it is an adjacency matrix."
    )


def _start(edges: Table, position: int) -> Column:
    return as_text(edges.columns[position][:_SAMPLED_ROWS])


def _is_named_as_period(edges: Table, start: int) -> bool:
    """`from` and `to`, or `start` and `end`, may say when an edge held."""
    name = set(words(edges.names[start]))
    if not name & {"from", "start"} or pa.types.is_nested(edges.columns[start].type):
        return False
    times = _TIME if "start" in name else _CALENDAR  # Accounts have ids that look like seconds.
    return bool(name & _TIME_WORDS or matches(_start(edges, start), rf"{times}|(19|20)\d\d|").all())


def _require_no_flags(edges: Table, ends: Ends, roles: Roles) -> None:
    if len(edges.names) < 3 or len(edges) < _FEWEST_ROWS or roles.graph_id is not None:
        return
    starts = (replace(edges, columns=[c[:1000] for c in edges.columns]).text(end) for end in ends)
    if all((matches(cells, _FLAG) | is_missing(cells)).all() for cells in starts):
        told = "" if roles.source is None else " If these are the ends, add `shape='edges'`."
        raise InputError(
            f"The columns {listed(edges.names[end] for end in ends)} of {edges.origin} hold only "
            "flags, so they are hardly the ends of the edges. Name those with `source` and "
            f"`target`, or add `shape='matrix'` in their place if it is a matrix.{told}"
        )


@dataclass(frozen=True)
class _Graph:
    """What the first rows give, if two columns are taken as the ends."""

    links: int
    overlap: float
    is_ordered: bool

    @classmethod
    def of(cls, first: Column, second: Column) -> "_Graph":
        codes, ids = factorise(first, second)
        sources, targets = codes.astype(np.int64).reshape(2, -1)
        links = len(np.unique((sources * len(ids) + targets)[sources != targets]))
        is_ordered = False
        if matches(ids, r"-?\d+(\.\d+)?").all():
            values = np.asarray(ids.cast(pa.float64()))
            is_ordered = bool((values[sources] <= values[targets]).all())
        return cls(links, overlap(first.unique(), second.unique()), is_ordered)


def _require_no_rival(edges: Table, ends: Ends, others: list[int]) -> None:
    """Other columns may make a far better graph than those whose names are only suggestive."""
    found = [rank for rank, *pair in named_ends(edges.names) if tuple(pair) == ends]
    name = set(words(edges.names[ends[0]]))
    if not found or (found[0] < (WEAK_NAMES, 0) and not found[0][1] and "from" not in name):
        return
    others = [i for i in others if loose(edges.names[i]) not in _ATTRIBUTES][:_COMPARED_COLUMNS]
    cells = {i: _start(edges, i) for i in (*ends, *others)}
    if others[:1] == [0] and found[0][0] >= WEAK_NAMES and _is_roster(edges, cells, ends):
        raise _lists_neighbours(edges)

    others = [i for i in others if not matches(cells[i], f"{_FRACTION}|{_TIME}").any()]
    guess = _Graph.of(cells[ends[0]], cells[ends[1]])
    rivals = {(a, b): _Graph.of(cells[a], cells[b]) for a, b in combinations(others, 2)}
    may_be_period = guess.is_ordered and bool(name & {"start", "from"})
    for pair, rival in sorted(rivals.items(), key=lambda item: (-item[1].overlap, item[0])):
        is_richer = rival.overlap > 0.5 and rival.links > 1.5 * guess.links
        is_as_rich = (rival.overlap > 0.5 or "start" in name) and rival.links >= guess.links
        if is_richer or (may_be_period and is_as_rich):
            named, rivalling = (listed(edges.names[i] for i in own) for own in (ends, pair))
            raise InputError(
                f"In {edges.origin}, {named} are named like the ends of the edges, but the values "
                f"of {rivalling} fit as well. Name the ends with `source` and `target`."
            )


def _is_roster(edges: Table, cells: dict[int, Column], ends: Ends) -> bool:
    """Whether the first column lists each node once, and the ends name those nodes."""
    nodes = cells[0].unique()
    if _ROW_WORDS & set(words(edges.names[0])) or len(nodes) < len(cells[0]):
        return False
    named = factorise(*(cells[end] for end in ends))[1]
    named = named.filter(~is_missing(named))
    return 2 * len(named) >= len(nodes) and (positions_in(named, nodes) >= 0).mean() > 0.9


def _lists_neighbours(edges: Table) -> InputError:
    return InputError(
        f"Each row of {edges.origin} seems to list a {edges.names[0]!r} and then its "
        "neighbours. If so, add `shape='adjlist'`. If not, name `source` and `target`."
    )


def _require_ends_come_first(edges: Table, columns: list[int]) -> None:
    """For a table with no header. The two ends of the edges share many of their values."""
    if any(pa.types.is_nested(edges.columns[i].type) for i in columns[:2]):
        return
    rows = sample_rows(len(edges), _SAMPLED_ROWS)
    values = [as_text(edges.columns[i].take(rows)).unique() for i in columns[:4]]
    first, middle, last = values[:3]
    usual = overlap(first, middle)

    def other_ends(cause: str, ends: Ends) -> InputError:
        source, target = (columns[end] for end in ends)
        return InputError(
            f"{edges.origin} has no header, and {cause}. If so, add `source={source}` "
            f"`target={target}`. If not, add `source={columns[0]}` `target={columns[1]}`."
        )

    if _counts_rows(_start(edges, columns[0])):
        later = [i for i in range(2, len(values)) if len(values[i]) > 2]
        shares = {i: (positions_in(values[i], middle) >= 0).mean() for i in later}
        if shares and shares[best := max(shares, key=shares.__getitem__)] > 0.3:
            raise other_ends("its first column counts the rows", (1, best))

    is_worded = not is_number(middle).any() and not matches(last, r".*\d[.,]\d.*").all()
    is_relation = is_worded and 3 * len(middle) <= min(len(first), len(last))
    is_relation &= is_number(first).all() == is_number(last).all()
    if is_relation or (len(middle) <= len(last) and overlap(first, last) > max(0.1, 3 * usual)):
        raise other_ends("its middle column looks like a relation", (0, 2))

    is_time = matches(first, _TIME).all() and not matches(middle, _TIME).all()
    is_numbered = is_number(first).all() and len(last) > 10
    if overlap(middle, last) > max(3 * usual, 0.1 if is_time else 0.5 if is_numbered else 1):
        raise other_ends(f"its column {columns[0]} looks like times", (1, 2))


def _counts_rows(cells: Column) -> bool:
    if not matches(cells, r"\d{1,15}").all():
        return False
    return bool((np.diff(np.asarray(cells.cast(pa.int64()))) == 1).all())
