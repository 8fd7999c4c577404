"""From an edge list to embeddings on disk, by `aug-mae embed` and by PecanPy's node2vec.

Both have their default settings and all cores. PecanPy needs an older NumPy, so install it in an
environment of its own, and give its command.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from as_files import write_files
from aug_mae.arrays import sample_rows
from aug_mae.evaluation.fair_probe import fit_probe
from large_graph import SCORED, generate_edges, run_embed
from measuring import machine


def graph_of(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    if name != "facebook":
        *ends, labels = generate_edges(int(name))
        return pd.DataFrame(np.transpose(ends)), labels
    files = write_files(name, None)
    return pd.read_csv(files["edges"]), pd.factorize(pd.read_csv(files["nodes"])["page_type"])[0]


def accuracy(path: Path, names: tuple[str, str], labels: np.ndarray) -> float:
    """By the fair probe, on 20/20/60 of a sample of the nodes."""
    with np.load(path) as stored:
        ids, z = stored[names[0]].astype(int), stored[names[1]]
    rows = np.random.default_rng(0).permutation(ids.argsort()[sample_rows(len(ids), SCORED)])
    z, labels = z[rows], labels[ids[rows]]
    train, val, test = np.split(np.arange(len(z)), [len(z) // 5, 2 * len(z) // 5])
    return fit_probe(z, labels, train, val).scores(z[test], labels[test])["accuracy"]


def compare(name: str, pecanpy: str | None) -> str:
    edges, labels = graph_of(name)
    with tempfile.TemporaryDirectory() as folder:
        source, ours, theirs = (Path(folder, file) for file in ("g.edg", "ours.npz", "theirs.npz"))
        edges.to_csv(source, sep="\t", header=False, index=False)
        seconds = run_embed("--edges", source, "--out", ours, "--run_dir", Path(folder, "run"))[0]
        line = (
            f"{name}: ours {accuracy(ours, ('ids', 'embeddings'), labels):.1%} in {seconds:,.0f} s"
        )
        if pecanpy is None:
            return line
        start = time.perf_counter()
        command = [pecanpy, "--input", source, "--output", theirs, "--mode", "FirstOrderUnweighted"]
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - start
        return (
            f"{line}, node2vec {accuracy(theirs, ('IDs', 'data'), labels):.1%} in {seconds:,.0f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["facebook", "1000000"], help="or nodes")
    parser.add_argument("--pecanpy", help="its command; without it, only ours is measured")
    options = parser.parse_args()
    print(machine(), *[compare(name, options.pecanpy) for name in options.graphs], sep="\n")
