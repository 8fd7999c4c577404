"""From an edge list to embeddings on disk, by `aug-mae embed` and by PecanPy's node2vec.

Both have their default settings and all cores. PecanPy needs an older NumPy, so install it in an
environment of its own, and give its command. Its ten walks a node take hours on a million nodes,
so a generated graph also gets the score of 128 random columns for each true community.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from aug_mae.arrays import sample_rows
from aug_mae.evaluation.fair_probe import fit_probe
from benchmarks.measuring import machine
from benchmarks.speed.as_files import write_files
from benchmarks.speed.large_graph import CLASSES, COMMUNITY, SCORED, generate_edges, run_embed


def graph_of(name: str, community: int) -> tuple[pd.DataFrame, np.ndarray]:
    if name != "facebook":
        *ends, labels = generate_edges(int(name), community)
        return pd.DataFrame(np.transpose(ends)), labels
    files = write_files(name, None)
    return pd.read_csv(files["edges"]), pd.factorize(pd.read_csv(files["nodes"])["page_type"])[0]


def stored_accuracy(path: Path, names: tuple[str, str], labels: np.ndarray) -> float:
    with np.load(path) as stored:
        ids, z = stored[names[0]].astype(int), stored[names[1]]
    rows = np.random.default_rng(0).permutation(ids.argsort()[sample_rows(len(ids), SCORED)])
    return accuracy(z[rows], labels[ids[rows]])


def accuracy_of_true_communities(count: int) -> float:
    rng = np.random.default_rng(0)
    members = rng.integers(count, size=SCORED)
    return accuracy(rng.standard_normal((count, 128), np.float32)[members], members % CLASSES)


def accuracy(z: np.ndarray, labels: np.ndarray) -> float:
    """By the fair probe, on 20/20/60 of a sample of the nodes."""
    train, val, test = np.split(np.arange(len(z)), [len(z) // 5, 2 * len(z) // 5])
    return fit_probe(z, labels, train, val).scores(z[test], labels[test])["accuracy"]


def compare(name: str, pecanpy: str | None, walks: int, community: int) -> str:
    edges, labels = graph_of(name, community)
    with tempfile.TemporaryDirectory() as folder:
        source, ours, theirs = (Path(folder, file) for file in ("g.edg", "ours.npz", "theirs.npz"))
        edges.to_csv(source, sep="\t", header=False, index=False)
        seconds = run_embed("--edges", source, "--out", ours, "--run_dir", Path(folder, "run"))[0]
        score = stored_accuracy(ours, ("ids", "embeddings"), labels)
        line = f"{name}: ours {score:.1%} in {seconds:,.0f} s"
        if name != "facebook":
            line += f", true communities {accuracy_of_true_communities(int(name) // community):.1%}"
        if pecanpy is None:
            return line
        start = time.perf_counter()
        command = [pecanpy, "--input", source, "--output", theirs, "--mode", "FirstOrderUnweighted"]
        subprocess.run([*command, "--num-walks", str(walks)], check=True)
        seconds = time.perf_counter() - start
        score = stored_accuracy(theirs, ("IDs", "data"), labels)
        return f"{line}, node2vec {score:.1%} in {seconds:,.0f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["facebook", "1000000"], help="or nodes")
    parser.add_argument("--pecanpy", help="its command; without it, only ours is measured")
    parser.add_argument("--walks", type=int, default=10, help="from each node")
    parser.add_argument("--community", type=int, default=COMMUNITY, help="its number of nodes")
    options = parser.parse_args()
    lines = [
        compare(name, options.pecanpy, options.walks, options.community) for name in options.graphs
    ]
    print(machine(), *lines, sep="\n")
