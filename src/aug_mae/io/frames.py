"""Typed tables: those of Arrow, DataFrames and Excel workbooks."""

import io
import re
import uuid
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from aug_mae.errors import InputError
from aug_mae.io.content import require_room_for_archive
from aug_mae.io.delimited import Cells, read_cells
from aug_mae.io.table import Column, Table, listed

_SHEET_NAMES = {  # The earlier a pattern, the surer.
    "edges": ("edges?", "(links?|relations?|relationships?)", ".*(edge|link|relation).*"),
    "nodes": ("nodes?", "(vertex|vertices)", ".*(node|vert).*"),
}


def is_frame(value: Any) -> bool:
    """Of pandas, Polars or Arrow."""
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def from_frame(frame: Any, origin: str) -> Table:
    if not isinstance(frame, pd.DataFrame):
        return from_arrow(pa.table(frame), origin)
    _require_rows(frame, origin)
    named = [(str(name), to_column(values)) for name, values in frame.items()]
    levels = [
        ("" if name is None else str(name), to_column(frame.index.get_level_values(level)))
        for level, name in enumerate(frame.index.names)
    ]
    table = flat_table(origin, named + [level for level in levels if level[0] or not named])
    has_header = list(frame.columns) != list(range(len(named)))
    index = (levels[0][0], plain_column(levels[0][1])) if len(levels) == 1 else None
    return replace(table, has_header=has_header, index=index)


def _require_rows(table: Any, origin: str) -> None:
    if not len(table):
        raise InputError(f"{origin} has no rows. Export it again.")


def from_arrow(arrow: pa.Table, origin: str) -> Table:
    _require_rows(arrow, origin)
    names = [re.sub(r"^__index_level_0__$", "", name) for name in arrow.column_names]
    table = flat_table(origin, zip(names, arrow.columns, strict=True))
    match (arrow.schema.pandas_metadata or {}).get("index_columns"):
        case [str(name)] if name in arrow.column_names:
            position = arrow.column_names.index(name)
            return replace(table, index=(names[position], plain_column(arrow[position])))
        # pandas keeps evenly spaced whole numbers in the metadata alone.
        case [{"start": start, "stop": stop, "step": step, "name": name}]:
            if len(range(start, stop, step)) == len(arrow):
                values = pa.chunked_array([np.arange(start, stop, step)])
                return replace(table, index=(str(name or ""), values))
    return table


def flat_table(origin: str, named: Iterable[tuple[str, Column]]) -> Table:
    """A column of equally long vectors becomes a column for each of their entries."""
    names, columns = [], []
    for name, column in ((name, plain_column(column)) for name, column in named):
        is_vector = pa.types.is_list(column.type) and column.type.value_type != pa.string()
        lengths = pc.list_value_length(column).drop_null().unique() if is_vector else []
        if len(lengths) == 1 and (width := lengths[0].as_py()):
            names += [f"{name}[{index}]" for index in range(width)]
            columns += [pc.list_element(column, index) for index in range(width)]
        else:  # Whole numbers in lists of several lengths are tags.
            is_tags = np.count_nonzero(lengths) > 1 and pa.types.is_integer(column.type.value_type)
            names.append(name)
            columns.append(column.cast(pa.list_(pa.string())) if is_tags else column)
    return Table(origin, names, columns)


def plain_column(column: Column) -> Column:
    """One type for all kinds of text, and one for all kinds of list."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = (plain_column(pa.chunked_array([part.dictionary])) for part in column.chunks)
        parts = [v.take(part.indices) for v, part in zip(values, column.chunks, strict=True)]
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks])
    if isinstance(kind, pa.UuidType) or kind == pa.binary(16):
        cells = (uuid.UUID(bytes=v) if isinstance(v, bytes) else v for v in column.to_pylist())
        return pa.chunked_array([[cell and str(cell) for cell in cells]], pa.string())
    if getattr(kind, "extension_name", "") == "pandas.interval":  # The bins of `pd.cut`.
        return to_column(column.to_pandas().astype(object).map(str, na_action="ignore"))
    if _is_text(kind):
        return pa.chunked_array(map(_trimmed, column.cast(pa.string()).chunks), pa.string())
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        if pa.types.is_dictionary(entry := kind.value_type):  # Arrow cannot look up string views.
            entry = pa.string()
            column = column.cast(pa.list_(pa.dictionary(pa.int32(), entry)))
        return column.cast(pa.list_(pa.string() if _is_text(entry) else entry))
    return column


def _trimmed(text: pa.Array) -> pa.Array:
    """The same array if nothing changes, so that one on disk stays there."""
    return text if (trimmed := pc.utf8_trim_whitespace(text)).equals(text) else trimmed


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def to_column(values: Any) -> Column:
    """Values of mixed types become text."""
    try:
        array = pa.array(values, None if len(values) else pa.string(), from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        array = pa.array([None if pd.isna(v) is True else str(v) for v in values], pa.string())
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def read_workbook(content: bytes, origin: str, role: str) -> Cells:
    """The only sheet, or the one that is named for `role`: edges or nodes."""
    require_room_for_archive(content, origin, bytes_a_byte=10)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Styles that openpyxl does not know.
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False
        )
    filled = [name for name, sheet in sheets.items() if sheet.size]
    named = ([n for n in filled if re.fullmatch(p, n.strip(), re.I)] for p in _SHEET_NAMES[role])
    chosen = next(filter(None, named), filled)
    if len(chosen) != 1:
        raise InputError(
            f"{origin} has {len(filled)} sheets with cells ({listed(filled, 6)}). "
            f"Name the one to read {role!r}."
        )
    text = sheets[chosen[0]].to_csv(index=False, header=False, lineterminator="\n")
    return read_cells(text.encode(), origin, ",")
