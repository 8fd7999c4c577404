"""Deciding whether a file's first row names its columns."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.io.delimited import SPACES, Cells
from aug_mae.io.joined import without_copies, without_later_headers
from aug_mae.io.numbers import is_missing, is_number
from aug_mae.io.table import Column, Table, is_row_numbers, listed, matches

log = logging.getLogger(__name__)

_TOP_ROWS = 12
_SAMPLED_ROWS = 200
_SAMPLED_COLUMNS = 50
_FEWEST_COUNTED = 5  # Among fewer edges, the first may well look like counts by chance.


def apply_header(
    cells: Cells,
    is_named: Callable[[list[str]], bool],
    other_ids: list[Column],
    *,
    told: bool | None = None,
    when_unsure: bool | None = None,
) -> Table:
    """The table under its header, with titles and empty columns gone.

    `is_named` says whether a row has names that were asked for or are usual. `other_ids` are the
    columns of the other file in which an id of this one would come again.
    """
    table = cells.table
    if not len(table):
        raise InputError(f"{table.origin} has no rows. Export it again.")
    top = [
        list(row) for row in zip(*(c[:_TOP_ROWS].to_pylist() for c in table.columns), strict=True)
    ]
    titles = _count_titles(table, top, is_named, other_ids) if told is not False else 0
    first, body = top[titles], [column[titles + 1 :] for column in table.columns]

    short = cells.above[-1] if cells.above and not titles else []
    if len(short) == len(first) - 1 > 1 and not is_named(first) and is_named(short):
        # R names no column for its row names, and some tools end only the rows with a separator.
        names = [*short, ""] if not first[-1] else ["", *short]
        return _finish(table, names, table.columns, len(cells.above) - 1)

    is_header = told if told is not None else _is_header(first, body, is_named, other_ids)
    has_named_comment = len(cells.comment) == len(first) and is_named(cells.comment)
    if not is_header and has_named_comment and told is None:
        return _finish(table, cells.comment, table.columns, len(cells.above))
    if is_header is None and (is_header := when_unsure) is None:
        raise InputError(
            f"Cannot tell whether the first row of {table.origin} ({listed(first)}) is a header. "
            "Add `header=True` if it is, or `header=False` if it is an edge."
        )
    if is_header:
        return _finish(table, [first[0].lstrip("#"), *first[1:]], body, titles + len(cells.above))
    if told is None and _counts_nodes_and_edges(first, body):
        raise InputError(
            f"The first row of {table.origin} ({listed(first)}) may be its numbers of nodes and "
            "edges. Add `header=True` if it is, or `header=False` if it is an edge."
        )
    is_counting = first == [str(i) for i in range(len(first))]
    if (
        told is None
        and is_counting
        and len(table) > 2
        and not _occur_in(pa.array(first[:2]), body[:2])
    ):
        log.warning(
            "The first row of %s, %s, is read as an edge, and neither node has another. If pandas "
            "wrote it as a header, add `header=True`.",
            table.origin,
            listed(first),
        )
    for row in cells.above:
        is_prose = table.delimiter == SPACES and len(row) > len(first)
        if not row[0].startswith("#") and (_any_number(row[:1]) or not (len(row) == 1 or is_prose)):
            raise InputError(
                f"{table.origin} begins with a row of {len(row)} cells ({listed(row)}), and the "
                f"others have {len(first)}. Mend or delete it, or add a header row."
            )
    return _finish(table, None, table.columns, len(cells.above))


def below_titles(table: Table) -> list[Column]:
    """The columns, from the row on that is a header if there is any."""
    top = zip(
        *(column[:_TOP_ROWS].to_pylist() for column in table.columns[:_TOP_ROWS]), strict=True
    )
    start = next((i for i, row in enumerate(top) if any(row[1:])), 0)
    return [column[start:] for column in table.columns]


def _count_titles(
    table: Table,
    top: list[list[str]],
    is_named: Callable[[list[str]], bool],
    other_ids: list[Column],
) -> int:
    """The rows above a named header. A spreadsheet pads a title with empty cells."""
    padded = next((i for i, row in enumerate(top) if any(row[1:])), 0)
    for index, row in enumerate(top):
        if not is_named(row) or sum(map(bool, row)) <= min(1, len(row) - 1):
            continue
        # Below rows that could be data, this may be data too: `node` is a fine id for a word.
        body = [column[index + 1 :] for column in table.columns]
        # Above a header, a caption of some columns leaves the first ones empty.
        is_captioned = not any(cell for above in top[:index] for cell in above[:1])
        if index <= padded or is_captioned or _heads_numbers(row, body):
            return index
        above = [column[:index] for column in table.columns[:_SAMPLED_COLUMNS]]
        others = [*above, *body[:_SAMPLED_COLUMNS], *(column[1:] for column in other_ids)]
        if not _occur_in(_texts(row), others):
            raise InputError(
                f"Cannot tell whether the row {listed(row)} of {table.origin} is its header. If it "
                "is, delete the rows above it. If not, begin the file with a header that names "
                "the columns, such as id, or source and target."
            )
    return padded if all(top[padded]) and not _any_number(top[padded]) else 0


def _counts_nodes_and_edges(first: list[str], body: list[Column]) -> bool:
    """Ids then go up to the number of nodes, and each edge is listed once or both ways."""
    if len(first) != 2 or not all(map(str.isdecimal, first)):
        return False
    nodes, edges = map(int, first)
    if edges < _FEWEST_COUNTED or len(body[0]) not in (edges, 2 * edges):
        return False
    ids = pa.chunked_array([column.unique() for column in body]).unique()
    return bool(matches(ids, r"\d{1,18}").all()) and pc.max(ids.cast(pa.int64())).as_py() <= nodes


def _any_number(cells: list[str]) -> bool:
    return bool(is_number(pa.array(cells, pa.string())).any())


def _texts(row: list[str]) -> pa.Array:
    cells = pa.array(row[:_SAMPLED_COLUMNS], pa.string())
    return cells.filter(~is_number(cells) & ~is_missing(cells))


def _occur_in(cells: pa.Array, columns: Iterable[Column]) -> bool:
    return any(pc.any(pc.is_in(column, cells)).as_py() for column in columns)


def _above_numbers(row: list[str], body: list[Column]) -> list[str]:
    """The cells of `row` whose columns hold only numbers."""
    samples = (column[:_SAMPLED_ROWS] for column in body[:_SAMPLED_COLUMNS])
    present = (sample.filter(~is_missing(sample)) for sample in samples)
    pairs = zip(row, present, strict=False)
    return [cell for cell, sample in pairs if len(sample) and is_number(sample).all()]


def _heads_numbers(row: list[str], body: list[Column]) -> bool:
    return len(_texts(_above_numbers(row, body))) > 0


def _is_header(
    first: list[str],
    body: list[Column],
    is_named: Callable[[list[str]], bool],
    other_ids: list[Column],
) -> bool | None:
    texts, other_ids = _texts(first), [column[1:] for column in other_ids]
    if is_named(first):
        # Unless its only text is the id of a node that has edges and no other row.
        is_lone = len(texts) == 1 < len(first) and not _occur_in(texts, body[:_SAMPLED_COLUMNS])
        return not (is_lone and _occur_in(texts, other_ids))
    if not first[0] and len(body[0]) and is_row_numbers(body[0]):  # As pandas writes its index.
        return True
    if not len(texts):
        return first[0] == "" and first[1:3] in (["0"], ["0", "1"])  # As pandas writes an array.
    # In files that were joined, a header's names come again too, but only all together.
    body = without_copies(Table("", first[:_SAMPLED_COLUMNS], body[:_SAMPLED_COLUMNS])).columns
    if _occur_in(texts, [*body, *other_ids]):
        return False
    if _heads_numbers(first, body):
        return True
    if _any_number(_above_numbers(first, body)):
        return False
    return True if other_ids else None


def _finish(table: Table, names: list[str] | None, columns: list[Column], skipped: int) -> Table:
    if skipped:
        log.info("%s: skipped %d lines above the table.", table.origin, skipped)
    table = replace(table, columns=columns)
    if names is not None:
        table = without_later_headers(replace(table, names=names, has_header=True))
    if not len(table):
        raise InputError(f"{table.origin} has a header and no rows. Export it again.")

    def is_padding(position: int) -> bool:
        is_unnamed = names is None or not names[position]
        return is_unnamed and pc.all(pc.equal(table.columns[position], "")).as_py()

    kept = list(range(len(columns)))
    for end in (0, -1):
        while len(kept) > 1 and is_padding(kept[end]):
            kept.pop(end)
    table = table.select(kept)
    return table if names else replace(table, names=[str(i) for i in range(len(kept))])
