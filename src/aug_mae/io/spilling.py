"""An Arrow table that arrives in batches and never lies in memory whole."""

import mmap
import tempfile
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from aug_mae.memory import require_scratch_space


def spilled(batches: Iterator[pa.Table], rows: float, what: str) -> pa.Table:
    """The batches, mapped from a file that has no name and so goes with its process."""
    first = next(batches)
    require_scratch_space(first.nbytes / max(len(first), 1) * rows, what)
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_table(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()
