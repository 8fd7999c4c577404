"""Parquet: a file, or a folder of parts as Spark writes it. Many edges are streamed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from aug_mae import memory
from aug_mae.errors import InputError, first_line
from aug_mae.io.frames import from_arrow, plain_column
from aug_mae.io.spilling import spilled
from aug_mae.io.stacking import stacked
from aug_mae.io.table import Table, listed

_BATCH_ROWS = 2**19
_BYTES_A_CELL = 32
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
# These keep deleted and replaced parts beside the live ones.
_TABLE_FORMATS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def read_file(source: bytes | Path, origin: str, is_edges: bool = False) -> Table:
    with _blaming(origin):
        stream = source if isinstance(source, Path) else pa.BufferReader(source)
        file = pa.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        rows = file.metadata.num_rows
        if _is_read_whole(rows, len(file.schema), origin, is_edges):
            return from_arrow(file.read(), origin)
    return _streamed(file.iter_batches(batch_size=_BATCH_ROWS), rows, origin)


def read_folder(folder: Path, is_edges: bool = False) -> Table:
    """As its parts would read, end to end. Each `key=value` above a part gives a column of text."""
    origin = str(folder)
    with _blaming(origin):
        footers = {path: pa.parquet.read_metadata(path) for path in _parts_of(folder)}
        footers = {path: footer for path, footer in footers.items() if footer.num_rows}
        if not footers:
            raise InputError(f"{origin} has no rows. Export it again.")
        rows = sum(footer.num_rows for footer in footers.values())
        width = max(footer.num_columns for footer in footers.values())
        if _is_read_whole(rows, width, origin, is_edges):
            return replace(stacked([_read_part(path, folder) for path in footers]), origin=origin)
        keys = pa.schema({key: pa.string() for path in footers for key in _keys_of(path, folder)})
        schemas = [footer.schema.to_arrow_schema() for footer in footers.values()]
        parts = pa.dataset.dataset(
            list(map(str, footers)),
            pa.unify_schemas([*schemas, keys], promote_options="permissive"),
            partitioning=pa.dataset.partitioning(keys, flavor="hive"),
            partition_base_dir=origin,
        )
    batches = parts.to_batches(batch_size=_BATCH_ROWS, batch_readahead=1, fragment_readahead=1)
    return _streamed(batches, rows, origin)


def _parts_of(folder: Path) -> list[Path]:
    for pattern, name in _TABLE_FORMATS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{folder} is a {name} table, whose folder also holds deleted rows. Export its "
                "present version as plain Parquet."
            )
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    parts = [p for p in files if not any(n[0] in "._" for n in p.relative_to(folder).parts)]
    if texts := [path.name for path in parts if {".csv", ".tsv", ".txt"} & set(path.suffixes)]:
        raise InputError(
            f"{folder} is a folder of CSV files ({listed(texts)}), not of Parquet parts. Name each "
            "file that is to be read."
        )
    return parts


def _keys_of(part: Path, folder: Path) -> dict[str, str]:
    pairs = (name.partition("=") for name in part.relative_to(folder).parts[:-1])
    return {key: "" if value == _NO_KEY else unquote(value) for key, sign, value in pairs if sign}


def _read_part(path: Path, folder: Path) -> Table:
    table = read_file(path, str(path))
    added = {
        key: pa.chunked_array([pa.repeat(value, len(table))])
        for key, value in _keys_of(path, folder).items()
    }
    if table.index is not None and table.index[0]:  # pandas stores it in some parts alone.
        added[table.index[0]] = table.index[1]
    added = {name: column for name, column in added.items() if name not in table.names}
    return replace(table, names=[*table.names, *added], columns=[*table.columns, *added.values()])


def _is_read_whole(rows: int, width: int, origin: str, is_edges: bool) -> bool:
    size = _BYTES_A_CELL * rows * width
    if is_edges and size > memory.MAX_TABLE_BYTES:
        memory.require_room_for_edges(rows, f"Reading {origin}")
        return False
    memory.require_memory(size, f"Reading {origin}", "Use part of the graph.")
    return True


def _streamed(batches: Iterable[pa.RecordBatch], rows: int, origin: str) -> Table:
    def plain_batches() -> Iterator[pa.Table]:
        with _blaming(origin):
            for batch in filter(len, batches):
                columns = [plain_column(pa.chunked_array([column])) for column in batch.columns]
                yield pa.table(columns, batch.schema.names, metadata=batch.schema.metadata)

    return from_arrow(spilled(plain_batches(), rows, f"Reading {origin}"), origin)


@contextmanager
def _blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {origin} as Parquet ({first_line(error)}). Export it again."
        ) from error
