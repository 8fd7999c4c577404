"""Node tables that are parts of one, such as `train.csv` and `test.csv`."""

import logging

from aug_mae.ingest.kinds import file_stem, kind_name
from aug_mae.ingest.locating import Located
from aug_mae.ingest.roles import Roles
from aug_mae.io.stacking import stacked
from aug_mae.io.table import Table, listed, loose, positions_in, words

log = logging.getLogger(__name__)

_PART_WORDS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "part"}
_PART_WORDS |= {"labelled", "labeled", "unlabelled", "unlabeled", "new", "old", "batch", "chunk"}
_PLAIN_WORDS = {"node", "nodes", "features", "table", "data", "vertices"}


def joined_parts(
    nodes: list[Located], edges: Table, ends: tuple[int, int], roles: Roles
) -> list[Table] | None:
    """The tables with each kind's parts joined, or None if none belong together."""
    groups: list[list[Located]] = []
    for own in nodes:
        alike = (group for group in groups if _are_parts(group[0], own, edges, ends, roles))
        if (group := next(alike, None)) is None:
            groups.append([own])
        else:
            group.append(own)
    if len(groups) == len(nodes):
        return None
    for group in (group for group in groups if len(group) > 1):
        log.info("%s are joined as one table.", listed((own.table.origin for own in group), 12))
    return [stacked([own.table for own in group]) for group in groups]


def _are_parts(
    first: Located, second: Located, edges: Table, ends: tuple[int, int], roles: Roles
) -> bool:
    pair = first, second
    stems = [file_stem(own.table.origin) for own in pair]
    id_names = [own.table.names[own.roles["id"]] for own in pair]
    if loose(id_names[0]) != loose(id_names[1]) or set(stems) <= set(roles.known_kinds):
        return False
    columns = [
        {loose(name) for i, name in enumerate(own.table.names) if i not in own.roles.values()}
        for own in pair
    ]
    names = [set(words(stem)) for stem in stems]
    differing = names[0] ^ names[1]
    is_named_as_part = bool(differing & _PART_WORDS) or (
        all(map(str.isdigit, differing)) and not stems[0].startswith("features[")
    )
    if columns[0] != columns[1]:  # One part may lack a label that was not named.
        return is_named_as_part and (columns[0] < columns[1] or columns[1] < columns[0])
    ids = [own.table.text(own.roles["id"]).unique() for own in pair]
    if all("graph_id" in own.roles or "type" in own.roles for own in pair):
        return True
    if (positions_in(*ids) >= 0).any() and roles.bipartite:
        return False

    # Parts of one kind have edges within them and across. Two kinds have edges across alone.
    (a_from, a_to), (b_from, b_to) = (
        [positions_in(edges.text(end), own) >= 0 for end in ends] for own in ids
    )
    if (a_from & b_to).any() or (b_from & a_to).any():
        return bool((a_from & a_to).any() or (b_from & b_to).any())
    shared = {word for word in names[0] & names[1] if not word.isdigit()} - _PLAIN_WORDS
    has_inner_edges = (a_from & a_to).any() and (b_from & b_to).any()
    return bool(is_named_as_part or shared or kind_name(id_names[0]) or has_inner_edges)
