"""Generated collections of three classes, which only the edges' direction or weights tell apart.

The splits and the probe are the portfolio's, at one training seed.
"""

from collections.abc import Callable
from dataclasses import replace

import networkx as nx
import numpy as np

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from aug_mae.run.training import quieten_lightning
from with_and_without import score_collection

GRAPHS, RNG = 600, np.random.default_rng(1)


def cascade(size: int, label: int) -> nx.DiGraph:
    """A tree that points away from its root. Its class says how much busy nodes are favoured."""
    graph, counts = nx.DiGraph(), np.ones(size)
    for node in range(1, size):
        chances = counts[:node] ** (0, 1, 1.7)[label]
        graph.add_edge(parent := RNG.choice(node, p=chances / chances.sum()), node)
        counts[parent] += 1
    return graph


def weighted(size: int, label: int) -> nx.Graph:
    """Its class says how widely the weights spread."""
    graph, level = nx.gnm_random_graph(size, 3 * size, RNG), RNG.normal(0, 0.3)
    for *_, values in graph.edges(data=True):
        values["weight"] = RNG.lognormal(level, (0.5, 0.6, 0.7)[label])
    return graph


def measure(make: Callable[[int, int], nx.Graph], roles: Roles, directed: bool) -> list[str]:
    labels = np.arange(GRAPHS) % 3
    graphs = [make(int(RNG.integers(20, 50)), label) for label in labels]
    raw = from_object(graphs, None, roles, Reading(), directed)
    raw = replace(raw, labels=labels[raw.ids.astype(int)])
    return score_collection(MemoryDataModule(*encode(raw, None, enrich=True, directed=directed)))


if __name__ == "__main__":
    quieten_lightning()
    rows = [
        ["Cascades, `--directed`", *measure(cascade, Roles(), True)],
        ["Weights, by `--weight`", *measure(weighted, Roles(weight="weight"), False)],
        [
            "The same, by `--edge_features`",
            *measure(weighted, Roles(edge_features=["weight"]), False),
        ],
    ]
    print(markdown(["", "ours", "best cheap reference"], rows))
