"""Named Arrow columns, and reading a column as text or as codes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError, suggestion

Column: TypeAlias = pa.ChunkedArray

_ROWS_A_SLICE = 1000
_TYPE_SUFFIX = re.compile(r"(?<=.):(string|int|long|short|byte|float|double|bool|boolean|date)$")


@dataclass(frozen=True, eq=False)
class Table:
    """`origin` names the table in messages. With no header, the names are the positions.

    Attributes:
        index: The name and the values of a DataFrame's index, which may hold the ids.
        drawing: The columns that only say how to draw the graph.
        declared: By name, what the user said that columns are: `text`, `categories` or
            `numbers`. Those to `ignore` stay in it after they have left the table.
    """

    origin: str
    names: list[str]
    columns: list[Column]
    has_header: bool = True
    delimiter: str | None = None
    index: tuple[str, Column] | None = None
    drawing: frozenset[str] = frozenset()
    declared: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    def lookup(self, name: str) -> int | None:
        """By the exact name, else ignoring letter case, punctuation and a type such as `:int`."""
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if loose(own) == loose(name) != ""]
        if len(found) > 1:
            raise InputError(f"{self.origin} has several columns named {name!r}. Rename one.")
        return found[0] if found else None

    def position(self, wanted: str | int) -> int | None:
        """The column of that name or, if no header is spelled so, at that position."""
        wanted = str(wanted)
        if wanted in self.names or not re.fullmatch(r"-?\d+", wanted):
            return self.lookup(wanted)
        width = len(self.names)
        return int(wanted) % width if -width <= int(wanted) < width else None

    def find(self, wanted: str | int, option: str) -> int:
        if (position := self.position(wanted)) is None:
            raise InputError(
                f"{self.origin} has no column {str(wanted)!r}, which {option} names."
                f"{suggestion(str(wanted), self.names)} Its columns: {listed(self.names, 12)}."
            )
        return position

    def place(self, position: int) -> str:
        return f"column {self.names[position]!r} of {self.origin}"

    def text(self, position: int) -> Column:
        try:
            return as_text(self.columns[position])
        except pa.ArrowException as error:
            raise InputError(
                f"Cannot read {self.place(position)} as text. Name another column."
            ) from error

    def select(self, positions: Sequence[int]) -> "Table":
        names, columns = ([part[i] for i in positions] for part in (self.names, self.columns))
        return replace(self, names=names, columns=columns)

    def take(self, rows: np.ndarray) -> "Table":
        """A negative index gives a row of missing cells."""
        indices = pa.array(rows, mask=rows < 0)
        return replace(self, columns=[column.take(indices) for column in self.columns])

    def without_rows(self, unwanted: Any) -> "Table":
        if not (count := pc.sum(unwanted).as_py()):
            return self
        if count * _ROWS_A_SLICE > len(self):
            return replace(self, columns=[c.filter(pc.invert(unwanted)) for c in self.columns])
        # Slices copy nothing, so a table that lies in a file stays there.
        cuts = list(pairwise([-1, *pc.indices_nonzero(unwanted).to_pylist(), len(self)]))
        parts = ([k for a, b in cuts for k in c[a + 1 : b].chunks] for c in self.columns)
        return replace(self, columns=list(map(pa.chunked_array, parts)))


def one_column(origin: str, name: str, values: Any) -> Table:
    return Table(origin, [name], [pa.chunked_array([values])])


def words(name: str) -> list[str]:
    """`FromNodeId`, `from_node_id:int` and `~From node id` all give from, node, id."""
    name = _TYPE_SUFFIX.sub(
        "", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace(": ", ":")
    )
    return re.findall(r"[^\W\d_]+|\d+", name)


def loose(name: str) -> str:
    return "".join(words(name))


def listed(values: Iterable[Any], limit: int = 3) -> str:
    values = list(values)
    shown = ", ".join(repr(str(value)[:40]) for value in values[:limit])
    return shown + (f" and {len(values) - limit:,} more" if len(values) > limit else "")


def as_text(column: Column) -> Column:
    """A missing cell is empty, and a whole number has no decimals."""
    if pa.types.is_list(column.type) and pa.types.is_string(column.type.value_type):
        column = pc.binary_join(column, "|")  # Tags, as a text file would hold them.
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # It has fractions.
            column = column.cast(pa.decimal256(76, 0))
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column.cast(pa.float64()))
        if pc.all(
            pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        ).as_py():
            column = column.cast(pa.int64())
    return column.cast(pa.string()).fill_null("")


def is_row_numbers(column: Column) -> bool:
    start = as_text(column[:100]).to_pylist()
    return any(start == [str(base + i) for i in range(len(start))] for base in (0, 1))


def factorise(*columns: Column) -> tuple[np.ndarray, pa.Array]:
    """A code for each cell of the columns end to end, and the texts in order of appearance."""
    chunks = [chunk for column in columns for chunk in column.chunks if len(chunk)]
    if not chunks:
        return np.empty(0, np.int32), pa.array([], pa.string())
    encoded = pa.chunked_array(chunks).dictionary_encode().chunks
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded]), encoded[-1].dictionary


def spelling(text: str) -> str:
    """What stays the same when people type one category in different ways."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", lambda match: match[1] or "", text)


def factorise_spellings(column: Column) -> tuple[np.ndarray, pa.Array]:
    codes, texts = factorise(column)
    merged, spellings = factorise(pa.chunked_array([list(map(spelling, texts.to_pylist()))]))
    return merged[codes], spellings


def positions_in(values: Any, known: Any) -> np.ndarray:
    """Where each value is among `known`, or -1."""
    return np.asarray(pc.index_in(values, known).fill_null(-1))


def matches(values: Any, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def overlap(first: pa.Array, second: pa.Array) -> float:
    """The Jaccard index of two arrays of distinct values."""
    shared = int(np.count_nonzero(positions_in(first, second) >= 0))
    return shared / max(len(first) + len(second) - shared, 1)
