"""How the time to read an edge list with a node table grows with its length."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from aug_mae import FileDataModule
from benchmarks.measuring import in_fresh_process, machine, peak_host_bytes


def write(folder: Path, edges: int) -> None:
    """Ten edges a node, in random order, with text for ids."""
    rng, nodes = np.random.default_rng(0), edges // 10
    ids = pa.array([f"user{number}" for number in rng.permutation(nodes)])
    ends = {end: ids.take(rng.integers(nodes, size=edges)) for end in ("source", "target")}
    pa.csv.write_csv(pa.table(ends), folder / "edges.csv")
    columns = {"id": ids, "age": rng.integers(18, 90, nodes), "score": rng.random(nodes)}
    pa.csv.write_csv(pa.table(columns), folder / "nodes.csv")


def read(folder: Path) -> tuple[float, int]:
    start = time.perf_counter()
    FileDataModule(folder / "edges.csv", folder / "nodes.csv").load()
    return time.perf_counter() - start, peak_host_bytes()


if __name__ == "__main__":
    print(machine())
    medians = []
    for edges in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), edges)
            seconds, peaks = zip(
                *(in_fresh_process(read, Path(folder)) for _ in range(3)), strict=True
            )
        medians.append(statistics.median(seconds))
        print(f"{edges:,} edges: {medians[-1]:.1f} s, peak {max(peaks) / 1e9:.1f} GB")
    print(f"ratio {medians[1] / medians[0]:.1f}")
