"""Writing embeddings under the user's own ids, whole or not at all."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from aug_mae.arrays import Examples
from aug_mae.atomic import atomic_write

log = logging.getLogger(__name__)

SIGNATURE = b"id,z0"

_BLOCK_VALUES = 2**23
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def write_embeddings(
    path: Path, z: np.ndarray, examples: Examples, errors: np.ndarray | None = None
) -> None:
    """One row for each example, in the order of the user's files."""
    ids, order = examples
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npz":
            extra = {} if errors is None else {"reconstruction_error": errors[order]}
            np.savez(file, ids=ids[order].astype(str), embeddings=z[order], **extra)  # type: ignore[arg-type]
        elif path.suffix.lower() == ".csv":
            safe = np.array([spreadsheet_safe(str(name)) for name in ids], object)
            if changed := int((safe != ids.astype(str)).sum()):
                log.info("%d ids got a leading ' so that spreadsheets keep them as text.", changed)
            _write_tables(file, _tables(safe, z, errors, order), as_csv=True)
        else:
            _write_tables(file, _tables(ids, z, errors, order), as_csv=False)
    log.info("Wrote %s embeddings of width %d to %s", f"{len(z):,}", z.shape[1], path)


def _tables(
    ids: np.ndarray, z: np.ndarray, errors: np.ndarray | None, order: np.ndarray
) -> Iterator[pa.Table]:
    size = max(1, _BLOCK_VALUES // z.shape[1])
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        columns = {"id": pa.array(map(str, ids[rows]), pa.string())}
        columns |= {f"z{index}": column for index, column in enumerate(z[rows].T.copy())}
        if errors is not None:
            columns["reconstruction_error"] = errors[rows]
        yield pa.table(columns)


def _write_tables(file: BinaryIO, tables: Iterator[pa.Table], as_csv: bool) -> None:
    first = next(tables)
    if as_csv:
        file.write(f"{','.join(first.column_names)}\n".encode())
        options = pa.csv.WriteOptions(include_header=False)
        writer = pa.csv.CSVWriter(file, first.schema, write_options=options)
    else:
        writer = pa.parquet.ParquetWriter(file, first.schema, use_dictionary=False)
    with writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
