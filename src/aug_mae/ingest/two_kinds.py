"""Whether the two ends of the edges are two kinds of thing whose numbers only happen to overlap."""

import logging

import numpy as np
import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.ingest.numbering import IdColumns
from aug_mae.ingest.roles import named_ends
from aug_mae.io.table import listed, loose, matches, positions_in, words

log = logging.getLogger(__name__)

_PEOPLE = {"user", "customer", "client", "author", "reviewer", "member", "person", "student"}
_PEOPLE |= {"shopper", "buyer", "actor", "patient", "player", "employee", "voter", "reader"}
_THINGS = {"item", "product", "movie", "film", "book", "song", "track", "paper", "article", "tag"}
_THINGS |= {"business", "course", "game", "group", "event", "order", "basket", "drug", "disease"}
_THINGS |= {"gene", "venue", "store", "club", "project", "video", "topic", "recipe", "ingredient"}
# Each says how one end stands to another of its own kind.
_PEERS = {"friend", "neighbor", "neighbour", "manager", "boss", "supervisor", "mentor", "partner"}
_PEERS |= {"contact", "other", "related", "similar", "next", "previous", "parent", "reference"}
_PEERS |= {"following", "follows", "followed", "coauthor", "peer", "alter", "reports", "referrer"}
_FILLER = {"id", "node", "no", "number", "idx", "index", "key"}
_SHARED_LETTERS = 4  # As `payer` and `payee` have.
_CLEAR_LOOPS = 3  # If chance would give so many, then having none is no chance.


def are_two_kinds(edges: IdColumns, nodes: list[IdColumns]) -> bool:
    """True if ids that both ends have must be kept apart. Asks if the data cannot tell."""
    names = [edges.table.names[end] for end in edges.positions]
    first, second = ({word.removesuffix("s") for word in words(name)} - _FILLER for name in names)
    if not edges.table.has_header or named_ends(names) or not (first and second):
        return False
    codes, ids = edges.factorised
    sources, targets = codes.reshape(2, -1)
    counts = [np.bincount(end, minlength=len(ids)) for end in (sources, targets)]
    if not (counts[0] * counts[1]).any() or first & second & (_PEOPLE | _THINGS):
        return False
    if {word for name in names for word in words(name)} & _PEERS:
        return False
    nouns = [own & (_PEOPLE | _THINGS) for own in (first, second)]
    if all(nouns) and (first | second) & _THINGS:
        log.info("%s are two kinds of node. `bipartite=False` would make them one.", listed(names))
        return True
    if len({loose(name)[:_SHARED_LETTERS] for name in names}) == 1 or first & second:
        return False
    if not matches(ids, r"\d{1,15}").all() or _is_listed_as_one(edges, ids, nodes):
        return False
    if _is_numbered_as_one(np.asarray(ids.cast(pa.int64())), sources, targets, counts):
        return False
    raise InputError(
        f"{listed(names)} in {edges.table.origin} share numbers. Add `bipartite=True` if they are "
        "two kinds of node, each numbered by itself, or `bipartite=False` if a number is one node."
    )


def _is_listed_as_one(edges: IdColumns, ids: pa.Array, nodes: list[IdColumns]) -> bool:
    """Whether one node table has all ids, and is not named after one end."""
    if len(nodes) != 1:
        return False
    own = loose(nodes[0].table.names[nodes[0].positions[0]])
    is_of_one_end = own in (loose(edges.table.names[end]) for end in edges.positions)
    return not is_of_one_end and bool((positions_in(ids, nodes[0].ids()[0].unique()) >= 0).all())


def _is_numbered_as_one(
    numbers: np.ndarray, sources: np.ndarray, targets: np.ndarray, counts: list[np.ndarray]
) -> bool:
    """Two kinds differ in their largest number, and meet themselves as often as chance has it."""
    tops = [numbers[own > 0].max() for own in counts]
    gap = np.ptp(numbers) / min(np.count_nonzero(own) for own in counts)
    loops = np.count_nonzero(sources == targets)
    by_chance = counts[0].astype(float) @ counts[1] / len(sources)
    if abs(tops[0] - tops[1]) <= 0.02 * max(tops) + gap * (not loops):
        return True
    if by_chance >= _CLEAR_LOOPS and loops < by_chance / 4:
        return True
    there, back = (
        a.astype(np.int64) * len(numbers) + b for a, b in [(sources, targets), (targets, sources)]
    )
    return bool(np.isin(back[there != back], there).sum() > len(there) / 2)
