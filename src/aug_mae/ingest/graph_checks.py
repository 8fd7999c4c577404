"""Checks on the graph that a table gives, which show that its rows were not simply edges."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.io.numbers import NumberReader, is_missing, is_number
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table, listed, matches, overlap, positions_in

_SAMPLED_CELLS = 2000
_OPEN_CALL = r"[\w ]+[(\[]([^)\]]*)"
_PUNCTUATION = "()[]{}:;,'\" "
_COMPLETE = 0.9  # The share of all pairs from which a table counts as listing them all.
_FEWEST_PAIRS = 10
_MANY_PAIRS = 190  # Those among 20 nodes. Fewer may be a clique.


def require_links(codes: np.ndarray, table: Table, ends: tuple[int, ...]) -> None:
    sources, targets = codes.reshape(2, -1)
    if len(sources) and (sources == targets).all():
        raise InputError(
            f"Every row of {table.origin} has the same id in {listed(table.names[i] for i in ends)}"
            ", so there is no edge between two nodes. Name the ends with `source` and `target`."
        )


def require_bare_ids(codes: np.ndarray, ids: pa.Array, origin: str) -> None:
    """Printed pairs, as `(a, b)`, `edge(a, b).` or `a: b`, would make two nodes of each."""
    bare = ids
    if matches(ids[:1], _OPEN_CALL).any():
        bare = pc.replace_substring_regex(ids, rf"^{_OPEN_CALL}$|\.$", r"\1")
    if (bare := pc.utf8_trim(bare, _PUNCTUATION)).equals(ids):
        return
    sources, targets = (pa.array(end).unique() for end in codes.reshape(2, -1))
    bare_ends = (bare.take(end).unique() for end in (sources, targets))
    if overlap(sources, targets) == 0 and overlap(*bare_ends) > 0.1:
        examples = ids.take(codes[[0, len(codes) // 2]]).to_pylist()
        raise InputError(
            f"The sources and targets of {origin}, such as {listed(examples)}, share ids only "
            "without their punctuation. Save it with bare ids, or add `bipartite=True`."
        )


def require_no_lists(codes: np.ndarray, ids: pa.Array, origin: str) -> None:
    """`Smith, Ann` is one id, unless such parts are ids themselves, or recur in any order."""
    cells = ids.filter(pc.match_substring_regex(ids, "[,;|]"))[:_SAMPLED_CELLS].to_pylist()
    parts = [part.strip(_PUNCTUATION) for cell in cells for part in re.split("[,;|]", cell)]
    are_lists = bool(parts) and (positions_in(pa.array(parts), ids) >= 0).mean() > 0.5
    sources, targets = codes.reshape(2, -1)[:, :_SAMPLED_CELLS]
    if not are_lists and len(np.unique(sources)) == len(sources) < 2 * len(np.unique(targets)):
        cells = ids.take(np.unique(targets)).to_pylist()
        are_lists = _recur_in_any_place([re.findall(r"[^\s,;|\[\]'\"]+", cell) for cell in cells])
    if are_lists:
        raise InputError(
            f"Cells of {origin}, such as {listed(sorted(cells, key=len)[:-3:-1])}, look like lists "
            "of ids. Give each edge a row of its own, or add `shape='edges'` if each is one id."
        )


def _recur_in_any_place(lists: list[list[str]]) -> bool:
    """The words of a name recur too, but a first name is seldom a last one."""
    counts = Counter(part for parts in lists for part in parts)
    first = {parts[0] for parts in lists if len(parts) > 1}
    later = {part for parts in lists for part in parts[1:]}
    return counts.total() >= 2.5 * len(counts) and len(first & later) > len(first) / 2


def require_chosen_pairs(
    sources: np.ndarray, targets: np.ndarray, reader: NumberReader, unused: list[int]
) -> None:
    """In a table of all pairs, such as a melted matrix, only the values say who is linked."""
    first, second = (np.count_nonzero(np.bincount(end)) for end in (sources, targets))
    is_one_kind = np.count_nonzero(np.bincount(np.append(sources, targets))) < first + second
    pairs = min(first, second) * (max(first, second) - 1) / 2 if is_one_kind else first * second
    if min(first, second) < 3 or not _FEWEST_PAIRS <= pairs <= len(sources) / _COMPLETE:
        return
    ends = np.stack([sources, targets])[:, sources != targets]
    if np.unique(np.sort(ends, axis=0), axis=1).shape[1] < _COMPLETE * pairs:
        return
    for position in unused:
        if reader.numeric_share(position) < 1:
            continue
        values = np.nan_to_num(reader.read(position))
        if np.ptp(values) and (pairs >= _MANY_PAIRS or not values[sources != targets].all()):
            name = reader.table.names[position]
            raise InputError(
                f"{reader.table.origin} lists nearly all pairs of nodes, so only its values can "
                f"say who is linked. Add `weight={name!r}` if a large one is a close tie, or "
                f"`edge_features={[name]}` for distances and signs. If every row is an edge, add "
                f"`ignore={[name]}`."
            )


def require_no_missing_ids(
    unlisted: pa.Array, ids: pa.Array, origin: str, reading: Reading
) -> None:
    """Such an id would be one node that joins all its rows. `NA` may be a name, among names."""
    if reading.missing is not None:
        gaps = unlisted.filter(
            is_missing(unlisted)
            & (positions_in(unlisted, pa.array(reading.missing, pa.string())) >= 0)
        )
    elif (
        len(gaps := unlisted.filter(is_missing(unlisted)))
        and not (is_missing(ids) | is_number(ids)).all()
    ):
        gaps = gaps.filter(matches(gaps, r"NULL|\\N|NaN|nan|#N/A|<NA>"))
    if len(gaps):
        raise InputError(
            f"The id {listed(gaps.to_pylist())} in {origin} looks like a missing value. Delete "
            "those rows, or add `missing=[]` if it is a node."
        )
