"""From Parquet and .npy to embeddings on disk by `aug-mae embed`, on a generated graph.

The degrees are skewed, and each node's class is that of its planted community. Its own features
hardly show it. Private memory leaves out the tables that lie in files. Other arguments,
such as --dim=64, go to `aug-mae embed`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from aug_mae.arrays import row_blocks
from benchmarks.measuring import machine, watch_python

COMMUNITY, CLASSES, FEATURES, EDGES_A_NODE, MIXING, SCORED = 1000, 10, 64, 5, 0.2, 40_000


def generate_edges(
    nodes: int, community: int = COMMUNITY
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sources, targets and each node's class. The ids say nothing about the communities."""
    rng, count = np.random.default_rng(0), EDGES_A_NODE * nodes
    sources = rng.integers(nodes, size=count, dtype=np.int32)
    start = np.where(rng.random(count) < MIXING, rng.integers(nodes, size=count), sources)
    targets = start - start % community + (community * rng.random(count) ** 3).astype(np.int32)
    ids = rng.permutation(nodes).astype(np.int32)
    return ids[sources], ids[targets], ids.argsort() // community % CLASSES


def write_graph(nodes: int, folder: Path) -> np.ndarray:
    sources, targets, labels = generate_edges(nodes)
    pd.DataFrame({"source": sources, "target": targets}).to_parquet(folder / "edges.parquet")
    rng = np.random.default_rng(1)
    centres = rng.normal(0, 0.1, (CLASSES, FEATURES))
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (nodes, FEATURES))
    for rows in row_blocks(*x.shape):
        x[rows] = centres[labels[rows]] + rng.standard_normal(x[rows].shape, np.float32)
    x.flush()
    return labels


def run_embed(*options: str | Path) -> tuple[float, int]:
    return watch_python("-m", "aug_mae", "embed", *options)


def accuracy(rows: np.ndarray, labels: np.ndarray) -> float:
    x, half = StandardScaler().fit_transform(rows), len(rows) // 2
    return LogisticRegression(C=0.01).fit(x[:half], labels[:half]).score(x[half:], labels[half:])


def first_embeddings(path: Path) -> tuple[np.ndarray, np.ndarray]:
    batch = next(pq.ParquetFile(path).iter_batches(SCORED))
    return np.asarray(pc.cast(batch["id"], "int64")), batch.drop_columns(
        "id"
    ).to_pandas().to_numpy()


def measure(nodes: int, options: list[str]) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labels = write_graph(nodes, folder)
        seconds, peak = run_embed(
            *("--edges", folder / "edges.parquet", "--features", folder / "x.npy"),
            *("--out", folder / "z.parquet", "--run_dir", folder / "run", *options),
        )
        ids, z = first_embeddings(folder / "z.parquet")
        ours, raw = (accuracy(m, labels[ids]) for m in (z, np.load(folder / "x.npy", "r")[ids]))
    return f"| {nodes:,} | {seconds:,.0f} s | {peak / 1e9:.1f} GB | {ours:.1%} | {raw:.1%} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="*", type=int, default=[10**6, 10**7])
    known, embed_options = parser.parse_known_args()
    lines = [measure(nodes, embed_options) for nodes in known.nodes]
    print(
        machine(), "| nodes | time | private memory | accuracy | raw features |", *lines, sep="\n"
    )
