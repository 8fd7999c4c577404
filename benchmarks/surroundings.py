"""What the neighbours' means, the sides, the directions and the damping of weights each add."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from aug_mae.benchmark.tabulation import markdown
from aug_mae.features import edge_weights, nearby, node_structure
from aug_mae.graph import build_adjacency
from aug_mae.run.training import quieten_lightning
from portfolio import load
from with_and_without import compare

Rows = Iterator[list[str]]
NO_PLACEMENTS = patch.object(node_structure, "_add_placements")


def edges_and_labels(name: str) -> tuple[np.ndarray, np.ndarray]:
    graph = load(name).graph
    ends = graph.edge_index.numpy()
    return ends[:, ends[0] < ends[1]], graph.labels


def neighbours_mean(name: str, columns: int) -> Rows:
    """Random columns. One label is made from the neighbours' mean of the first."""
    (ends, y), rng = edges_and_labels(name), np.random.default_rng(1)
    x = rng.standard_normal((len(y), columns), np.float32)
    mean = normalize(build_adjacency(*ends, len(y), undirected=True).astype(float), "l1") @ x[:, 0]
    made_up = pd.qcut(mean / mean.std() + rng.normal(0, 0.3, len(y)), 3, labels=False)
    labels = {"a column's mean": made_up, "real label": y}
    without = patch.object(nearby, "fit", return_value=None)
    return compare(f"{name} with {columns} columns", ends, labels, without, matrix=x)


def two_sides(name: str) -> Rows:
    """Each node takes a side at random, and most edges within a side are dropped."""
    (ends, y), rng = edges_and_labels(name), np.random.default_rng(1)
    side = rng.integers(2, size=len(y))
    kept = (side[ends[0]] != side[ends[1]]) | (rng.random(ends.shape[1]) < 0.15)
    labels = {"the side": side, "real label": y}
    return compare(f"{name} in two sides", ends[:, kept], labels, NO_PLACEMENTS)


def senders(nodes: int = 3000, groups: int = 6) -> Rows:
    """A node is in one group as a source and in another as a target. One edge in four strays."""
    rng = np.random.default_rng(1)
    sending, receiving = rng.integers(groups, size=(2, nodes))
    ends = rng.integers(nodes, size=(2, 34 * nodes))
    kept = (sending[ends[0]] == receiving[ends[1]]) | (rng.random(ends.shape[1]) < 0.07)
    labels = {"as a source": sending, "as a target": receiving}
    return compare("Directed groups", ends[:, kept], labels, NO_PLACEMENTS, directed=True)


def heavy_weights(name: str, are_telling: bool) -> Rows:
    """Log-normal weights. If telling, the real edges outweigh twice as many random ones."""
    (ends, y), rng = edges_and_labels(name), np.random.default_rng(1)
    logs = rng.normal(2 * are_telling, 1.5, ends.shape[1])
    if are_telling:
        logs = np.append(logs, rng.normal(0, 1.5, 2 * ends.shape[1]))
        ends = np.hstack([ends, rng.integers(len(y), size=(2, 2 * ends.shape[1]))])
    title = f"{name} with {'telling' if are_telling else 'random'} weights"
    without = patch.object(edge_weights, "have_long_tail", return_value=False)
    return compare(title, ends, {"": y}, without, weights=np.exp(logs))


if __name__ == "__main__":
    quieten_lightning()
    parts = [neighbours_mean("lastfm", 8), neighbours_mean("photo", 32)]
    parts += [two_sides("lastfm"), two_sides("photo"), senders()]
    parts += [heavy_weights("cora", False), heavy_weights("lastfm", True)]
    rows = [row for part in parts for row in part]
    print(markdown(["", "ours", "without", "best cheap reference"], rows))
