"""Finding the columns that the user named, in the edge table or in one of the node tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.ingest.roles import Roles, find_id
from aug_mae.io.table import Table, listed
from aug_mae.options import ColumnName

log = logging.getLogger(__name__)

COLUMN_KINDS = ("text", "categories", "numbers")


@dataclass(eq=False)
class Located:
    """A table with the position of each role. `listed` are the features that the user named."""

    table: Table
    roles: dict[str, int] = field(default_factory=dict)
    listed: list[int] = field(default_factory=list)

    @property
    def taken(self) -> set[int]:
        return {*self.roles.values(), *self.listed}

    def declare(self, position: int, kind: str) -> None:
        self.table = declared(self.table, position, kind)


def declared(table: Table, position: int, kind: str) -> Table:
    name = table.names[position]
    if table.declared.get(name, kind) != kind:
        raise InputError(f"`{kind}` and `{table.declared[name]}` both name {name!r}. Drop one.")
    return replace(table, declared=table.declared | {name: kind})


def locate_roles(
    edge_table: Table, node_tables: Sequence[Table], roles: Roles
) -> tuple[Located, list[Located]]:
    edges, nodes = Located(edge_table), [Located(table) for table in node_tables]
    if roles.split is not None and roles.label is None:
        raise InputError("`split` divides the labels for the probe. Add `label`.")
    if roles.weight is not None:
        edges.roles["weight"] = edge_table.find(roles.weight, "`weight`")
    edges.listed = list({edge_table.find(n, "`edge_features`"): 0 for n in roles.edge_features})
    if not nodes and roles.id is not None:
        raise InputError("`id` names a column of the node table. Add `nodes`.")

    def holders(name: ColumnName, option: str, may_be_in_edges: bool) -> list[tuple[Located, int]]:
        found = [(table, table.table.position(name)) for table in nodes]
        if any(position is not None for _, position in found):
            return [(table, position) for table, position in found if position is not None]
        if may_be_in_edges and (not nodes or edge_table.position(name) is not None):
            return [(edges, edge_table.find(name, option))]
        if not nodes:
            raise InputError(f"{option} names a column of the node table. Add `nodes`.")
        return [(nodes[0], nodes[0].table.find(name, option))]

    def present(names: Sequence[ColumnName]) -> list[ColumnName]:
        """A stored model names its columns itself, so those of its training need not be there."""
        tables = [edge_table, *node_tables]
        return [
            name
            for name in names
            if not roles.has_model or any(table.position(name) is not None for table in tables)
        ]

    for name in present([] if roles.time is None else [roles.time]):
        edges.roles["time"] = edge_table.find(name, "`time`")
    for name in present([] if roles.name is None else [roles.name]):
        for table, position in holders(name, "`name`", roles.graph_id is not None):
            table.roles["name"] = position
    for role in ("graph_id", "label", "split", "type"):
        if (name := getattr(roles, role)) is not None:
            for table, position in holders(name, f"`{role}`", roles.graph_id is not None):
                table.roles[role] = position
    if roles.graph_id is not None and (own := edge_table.position(roles.graph_id)) is not None:
        # A position means the node table's column, so the edges' must have the same name.
        named = [n.table.names[n.roles["graph_id"]] for n in nodes if "graph_id" in n.roles]
        if not named or edge_table.lookup(named[0]) == own:
            edges.roles["graph_id"] = own
    for name in present(roles.ignore):
        for table, position in holders(name, "`ignore`", True):
            table.roles[f"ignore {name}"] = position
            table.declare(position, "ignore")
    if roles.ignore and not roles.has_model:
        log.info("Left out, as asked: %s.", listed(roles.ignore, 12))
    for kind in COLUMN_KINDS:
        for name in present(getattr(roles, kind)):
            in_edges = (own := edge_table.position(name)) in edges.listed
            found = [(edges, own)] if in_edges and own is not None else []
            if not found or any(table.table.position(name) is not None for table in nodes):
                found += holders(name, f"`{kind}`", False)
            for table, position in found:
                if position in (own for role, own in table.roles.items() if role != "time"):
                    raise InputError(f"`{kind}` names {name!r}, which has another role. Drop one.")
                table.declare(position, kind)
                table.listed += [position] * (position not in table.listed)

    for table in (edges, *nodes):
        inputs = [*table.listed, *(table.roles.get(role, -1) for role in ("type", "weight"))]
        if table.roles.get("label") in inputs:
            raise InputError(
                f"`label` names {table.table.place(table.roles['label'])}, which the model would "
                "also read by `type`, `weight` or `edge_features`. Drop one."
            )

    for table in nodes:
        table.table, position = find_id(table.table, roles, set(table.roles.values()), edge_table)
        if position in table.listed:  # An id that is a name may be wanted as text as well.
            table.table = table.table.select([*range(len(table.table.names)), position])
            position = len(table.table.names) - 1
        table.roles["id"] = position
    return edges, nodes


def without_others(table: Table, positions: list[int]) -> Table:
    """With no positions, a blank column stays, so that the table keeps its length and its notes."""
    if positions:
        return table.select(positions)
    return replace(table, names=[""], columns=[pa.chunked_array([pa.repeat("", len(table))])])
