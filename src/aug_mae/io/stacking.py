"""Several tables as one, end to end."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.io.table import Column, Table, as_text, listed, loose


def stacked(parts: Sequence[Table]) -> Table:
    """Columns go by name, or by position in a part with no header. A missing one is empty."""
    if len(parts) == 1:
        return parts[0]
    first = next((part for part in parts if part.has_header), parts[0])
    names: dict[tuple[str, int], str] = {}
    for part in (first, *parts):
        names |= {key: name for key, name in _keyed(part, first).items() if key not in names}
    each = [dict(zip(_keyed(part, first), part.columns, strict=True)) for part in parts]
    sizes = list(map(len, parts))
    columns = [_end_to_end([own.get(key) for own in each], sizes) for key in names]
    index = None
    if all(part.index is not None for part in parts) and first.index is not None:
        index = first.index[0], _end_to_end([part.index and part.index[1] for part in parts], sizes)
    origin = " and ".join(part.origin for part in parts)
    return replace(first, origin=origin, names=list(names.values()), columns=columns, index=index)


def require_same_columns(parts: Sequence[Table], option: str) -> None:
    first = next((part for part in parts if part.has_header), parts[0])
    for part in parts:
        if _keyed(part, first).keys() != _keyed(first, first).keys():
            raise InputError(
                f"The files of {option} are joined, but {first.origin} has the columns "
                f"{listed(first.names, 8)} and {part.origin} has {listed(part.names, 8)}. "
                "Give them the same columns."
            )


def _keyed(part: Table, first: Table) -> dict[tuple[str, int], str]:
    """A key for each column, which counts the names that come twice."""
    is_continued = not part.has_header and len(part.names) == len(first.names)
    keyed, seen = {}, dict[str, int]()
    for name in first.names if is_continued else part.names:
        key = loose(name) or name
        seen[key] = seen.get(key, 0) + 1
        keyed[key, seen[key]] = name
    return keyed


def _end_to_end(columns: list[Column | None], sizes: list[int]) -> Column:
    """Text, if the parts differ in their type."""
    filled = [None if c is None or c.null_count == len(c) else c for c in columns]
    if len({column.type for column in filled if column is not None}) > 1:
        filled = [None if column is None else as_text(column) for column in filled]
    kind = next((column.type for column in filled if column is not None), pa.string())
    parts = (
        [pa.nulls(size, kind)] if column is None else column.chunks
        for column, size in zip(filled, sizes, strict=True)
    )
    joined = pa.chunked_array([chunk for chunks in parts for chunk in chunks], kind)
    return joined.fill_null("") if kind == pa.string() and joined.null_count else joined
