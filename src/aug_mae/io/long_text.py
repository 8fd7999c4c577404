"""A table of edges whose text is too long to hold: parsed block by block, and kept on disk."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from aug_mae import memory
from aug_mae.io.content import Content, as_utf8, find_encoding
from aug_mae.io.delimited import Cells, first_cells, more_cells, require_tags_are_ids
from aug_mae.io.reading import Reading
from aug_mae.io.spilling import spilled
from aug_mae.io.table import Table


def is_long_text(file: Content) -> bool:
    """Parsing takes about eight times a text's size. UTF-16, with its zeros, is not cut up."""
    is_long = 8 * len(file.start) / file.share > memory.MAX_TABLE_BYTES
    return is_long and file.start.endswith(b"\n") and b"\0" not in file.start


def stream_cells(file: Content, reading: Reading) -> Cells:
    origin, what = str(file.path), f"Reading {file.path}"
    texts = _texts(file, reading.encoding)
    cells = first_cells(next(texts)[0], origin, reading.delimiter)
    first = cells.table

    def batches() -> Iterator[pa.Table]:
        rows = 0
        later: Iterator[Table] = (more_cells(text, first, lines) for text, lines in texts)
        for table in chain([first], later):
            rows += len(table)
            memory.require_room_for_edges(rows / file.share, what)
            yield pa.table(table.columns, table.names)

    table = replace(first, columns=spilled(batches(), len(first) / file.share, what).columns)
    require_tags_are_ids(table)
    return replace(cells, table=table)


def _texts(file: Content, encoding: str | None) -> Iterator[tuple[bytes, int]]:
    """Each block, and the number of lines before it. The first accent settles the encoding."""
    origin, lines = str(file.path), 0
    for block in chain([file.start], file.rest):
        encoding = encoding or find_encoding(block, origin)
        yield as_utf8(block, origin, encoding), lines
        lines += block.count(b"\n")
