"""Writing results under the user's own ids, whole or not at all."""

import logging
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from aug_mae.arrays import Examples, row_blocks
from aug_mae.io import formulas
from aug_mae.memory import new_table
from aug_mae.progress import with_progress
from aug_mae.storage.atomic import announce, atomic_write

log = logging.getLogger(__name__)

SIGNATURE = rb"^id,(type,)?z0"

_BLOCK_VALUES = 2**23


def write_embeddings(
    path: Path,
    z: np.ndarray,
    examples: Examples,
    more: Mapping[str, np.ndarray] | None = None,
    exact_ids: bool = False,
) -> None:
    """One row for each example, in the order of the user's files. `more` columns follow."""
    ids, order, kinds = examples
    before = {"id": ids} if kinds is None else {"id": ids, "type": kinds}
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npz":
            arrays = {f"{name}s": values.astype(str) for name, values in before.items()}
            arrays |= {
                k: v.astype(str) if v.dtype == object else v for k, v in (more or {}).items()
            }
            ordered = new_table(*z.shape)
            for rows in row_blocks(*z.shape):
                ordered[rows] = z[order[rows]]
            np.savez(file, embeddings=ordered, **{k: v[order] for k, v in arrays.items()})
        else:
            _write_tables(file, _blocks(before, z, more or {}, order), path, exact_ids)
    announce(f"Wrote {len(z):,} embeddings of width {z.shape[1]} to {path}")


def write_table(path: Path, frame: pd.DataFrame, exact_ids: bool = False) -> None:
    with atomic_write(path) as file:
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        _write_tables(file, iter([table]), path, exact_ids)
    announce(f"Wrote {len(frame):,} rows to {path}")


def _blocks(
    before: Mapping[str, np.ndarray],
    z: np.ndarray,
    after: Mapping[str, np.ndarray],
    order: np.ndarray,
) -> Iterator[pa.Table]:
    size = max(1, _BLOCK_VALUES // z.shape[1])
    for start in with_progress(range(0, len(order), size), "Writing"):
        rows = order[start : start + size]
        columns = {k: pa.array(map(str, v[rows]), pa.string()) for k, v in before.items()}
        columns |= {
            f"z{index}": pa.array(column, from_pandas=True)
            for index, column in enumerate(z[rows].T.copy())
        }
        yield pa.table(
            columns
            | {name: pa.array(values[rows], from_pandas=True) for name, values in after.items()}
        )


def _write_tables(file: BinaryIO, tables: Iterator[pa.Table], path: Path, exact_ids: bool) -> None:
    is_csv, first, changed = path.suffix.lower() == ".csv", next(tables), 0
    if is_csv:
        file.write(
            pd.DataFrame(columns=first.column_names)
            .to_csv(index=False, lineterminator="\n")
            .encode()
        )
        options = pa.csv.WriteOptions(include_header=False)
        writer = pa.csv.CSVWriter(file, first.schema, write_options=options)
    else:
        writer = pa.parquet.ParquetWriter(
            file, first.schema, use_dictionary=False, compression="none"
        )
    with writer:
        for table in chain([first], tables):
            table, count = _spreadsheet_safe(table) if is_csv and not exact_ids else (table, 0)
            writer.write_table(table)
            changed += count
    if changed:
        log.info(
            "%d cells got a leading ' so that spreadsheets keep them as text. "
            "`exact_ids=True` leaves it out.",
            changed,
        )


def _spreadsheet_safe(table: pa.Table) -> tuple[pa.Table, int]:
    """With an apostrophe before what a spreadsheet would run as a formula, and their number."""
    changed = 0
    for position, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if field.type in (pa.string(), pa.large_string()):
            table = table.set_column(position, field, formulas.escaped(column))
            changed += int(formulas.are_formulas(column).sum())
    return table, changed
