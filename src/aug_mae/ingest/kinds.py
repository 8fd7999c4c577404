"""Several kinds of node: the two sides of a bipartite graph, a table each, or a column of kinds.

Rows are counted through all node tables, end to end.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.ingest.numbering import IdColumns, Numbering, number_nodes
from aug_mae.ingest.roles import id_spaces
from aug_mae.io.table import Column, factorise, listed, loose, one_column, positions_in, words

MAX_KINDS = 100
UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Group:
    """The `rows` of one kind, with their `ids`. `id_name` heads those in their table."""

    name: str
    id_name: str
    origin: str
    rows: np.ndarray
    ids: Column

    def id_columns(self) -> IdColumns:
        return IdColumns(one_column(self.origin, self.id_name, self.ids.combine_chunks()), (0,))

    def part(self, name: str, chosen: np.ndarray) -> "Group":
        return replace(self, name=name, rows=self.rows[chosen], ids=self.ids.filter(chosen))


def groups_of(tables: list[IdColumns], type_columns: list[int | None]) -> list[Group]:
    groups, start = [], 0
    for nodes, position in zip(tables, type_columns, strict=True):
        table, id_name = nodes.table, nodes.table.names[nodes.positions[0]]
        rows = start + np.arange(len(table))
        name = kind_name(id_name) or file_stem(table.origin)
        whole, start = Group(name, id_name, table.origin, rows, nodes.ids()[0]), start + len(table)
        if position is None:
            groups.append(whole)
            continue
        codes, names = factorise(table.text(position))
        if len(names) > MAX_KINDS:
            raise InputError(
                f"There are {len(names):,} kinds in {table.place(position)}, and the limit is "
                f"{MAX_KINDS}. Name another column with `type`."
            )
        groups += [whole.part(n or UNKNOWN, codes == i) for i, n in enumerate(names.to_pylist())]
    if len({group.name for group in groups}) < len(groups) and set(type_columns) == {None}:
        groups = [replace(g, name=file_stem(g.origin)) for g in groups]
    return groups


def file_stem(origin: str) -> str:
    return Path(origin).name.split(".")[0]


def kind_name(column: str) -> str:
    """`movieId` holds movies, and `id` could hold anything."""
    return "_".join(word for word in words(column) if word not in ("id", "node", "edge", "name"))


def has_a_table_for_each_end(edges: IdColumns, groups: list[Group]) -> bool:
    ends = {loose(edges.table.names[end]) for end in edges.positions}
    return len(ends) == 2 and ends == {loose(group.id_name) for group in groups}


def number_groups(edges: IdColumns, groups: list[Group]) -> Numbering:
    """For ids that are distinct across the kinds."""
    ids = pa.chunked_array([chunk for group in groups for chunk in group.ids.chunks], pa.string())
    rows = np.concatenate([group.rows for group in groups])
    if len(ids.unique()) < sum(len(group.ids.unique()) for group in groups):
        raise InputError(
            f"The kinds {listed(g.name for g in groups)} share ids, so an edge's ends are not "
            "clear. Add `bipartite=True` if sources are of one kind and targets of another, or "
            "make the ids distinct."
        )
    origin = " and ".join(dict.fromkeys(group.origin for group in groups))
    table = one_column(origin, groups[0].id_name, ids.take(rows.argsort()).combine_chunks())
    numbering = number_nodes(edges, IdColumns(table, (0,)))
    name_of_row = np.full(len(rows) + 1, UNKNOWN, object)
    for group in groups:
        name_of_row[group.rows] = group.name
    codes, names = factorise(pa.chunked_array([name_of_row[numbering.rows]], pa.string()))
    order = np.argsort(names.to_pylist())
    return replace(numbering, kinds=order.argsort()[codes], kind_names=sorted(names.to_pylist()))


def number_sides(edges: IdColumns, groups: list[Group]) -> Numbering:
    """The sources first and then the targets, each side with ids of its own."""
    table, ends = edges.table, (edges.positions[0], edges.positions[1])
    names = id_spaces(table, ends) or [kind_name(table.names[end]) for end in ends]
    is_plain = not table.has_header or not all(names) or names[0] == names[1]
    names = ["source", "target"] if is_plain else names
    sides, parts = _sides_of(edges, names, groups), []
    for side, end in enumerate(ends):
        group = sides.get(side)
        part = number_nodes(IdColumns(table, (end,)), None if group is None else group.id_columns())
        rows = part.rows if group is None else np.append(group.rows, -1)[part.rows]
        parts.append(replace(part, rows=rows))
    if len({group.origin for group in sides.values()}) < len(sides):  # A column of kinds.
        names = names if sides[0].name == sides[1].name else [sides[0].name, sides[1].name]
    first, second = parts
    return Numbering(
        pa.concat_arrays([first.ids, second.ids]),
        first.sources,
        second.sources + len(first.ids),
        np.concatenate([first.rows, second.rows]),
        np.concatenate([first.listed_order, second.listed_order + len(first.ids)]),
        kinds=np.repeat([0, 1], [len(first.ids), len(second.ids)]),
        kind_names=names,
    )


def _sides_of(edges: IdColumns, names: list[str], groups: list[Group]) -> dict[int, Group]:
    """Which group lists which end: by its name, or else by the ids that it has."""
    used = [column.unique() for column in edges.ids()]
    if len(groups) == 1 and not (positions_in(*used) >= 0).any():
        inside = [positions_in(groups[0].ids, ids) >= 0 for ids in used]
        if all(chosen.any() for chosen in inside):
            if not np.logical_or(*inside).all():
                raise InputError(
                    f"{groups[0].origin} lists both sides, and nodes with no edge, whose side is "
                    "not clear. Name a column of kinds with `type`."
                )
            return {side: groups[0].part(names[side], inside[side]) for side in (0, 1)}

    sides: dict[int, Group] = {}
    for group in groups:
        own = {loose(group.id_name), re.sub("e?s$|e$", "", loose(group.name))}
        fits = [
            float(bool(own & {loose(edges.table.names[end]), re.sub("e?s$|e$", "", loose(name))}))
            for end, name in zip(edges.positions, names, strict=True)
        ]
        if fits[0] == fits[1]:
            shared = [np.count_nonzero(positions_in(ids, group.ids.unique()) >= 0) for ids in used]
            fits = [n**2 / len(ids) / len(group.ids) for n, ids in zip(shared, used, strict=True)]
        side = int(fits[1] > fits[0])
        if fits[side] <= 1.1 * fits[1 - side] or side in sides:
            raise InputError(
                f"Cannot tell which end of the edges {group.name!r} in {group.origin} lists. "
                f"A bipartite graph has two kinds: name each one's column of ids as its end, "
                f"{listed(edges.table.names[end] for end in edges.positions)}."
            )
        sides[side] = group
    return sides
