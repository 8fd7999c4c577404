"""The private memory that a table of edges with long ids takes, streamed and whole."""

import tempfile
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from benchmarks.measuring import machine, watch_python

NODES, EDGES, ROWS_A_GROUP = 10**6, 20 * 10**6, 10**6
WRITERS = {"edges.parquet": ParquetWriter, "edges.csv": CSVWriter}
READ = """
from pathlib import Path
from aug_mae import memory
from aug_mae.ingest.files import Reading, Roles, read_graph
memory.MAX_TABLE_BYTES *= {factor}
read_graph([Path({path!r})], [], None, Roles(), Reading())
"""


def write(path: Path) -> None:
    rng = np.random.default_rng(0)
    ids = pa.array([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(NODES)])
    schema = pa.schema({"source": ids.type, "target": ids.type})
    with WRITERS[path.name](path, schema) as writer:
        for _ in range(EDGES // ROWS_A_GROUP):
            ends = rng.integers(NODES, size=(2, ROWS_A_GROUP))
            writer.write_table(pa.table([ids.take(end) for end in ends], schema=schema))


if __name__ == "__main__":
    print(machine())
    for name in WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            for way, factor in (("streamed", 1), ("whole", 1000)):
                seconds, peak = watch_python("-c", READ.format(factor=factor, path=str(path)))
                print(f"{EDGES:,} rows of {name}, {way}: {seconds:.0f} s, {peak / 1e9:.1f} GB")
