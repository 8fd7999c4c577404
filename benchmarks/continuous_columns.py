"""A collection's real labels, and one made from a number, when its nodes get three random numbers.

The splits and the probe are the portfolio's, at one training seed.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from aug_mae import GraphDataModule
from aug_mae.arrays import as_dense
from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.graph import to_tensor
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.run.training import quieten_lightning
from portfolio import run, scorer_of

COLLECTIONS = ["MUTAG", "PROTEINS", "Mutagenicity"]


def measure(name: str) -> Iterator[str]:
    graph, rng = GraphDataModule(name).graph, np.random.default_rng(0)
    numbers = rng.standard_normal((graph.num_nodes, 3), "f4")
    ids = np.arange(graph.num_nodes), np.arange(graph.num_graphs)
    given = {"matrix": np.hstack([as_dense(graph.features), numbers]), "offsets": graph.offsets}
    raw = RawGraph(*graph.edge_index.numpy(), *ids, labels=graph.labels, **given)
    data = MemoryDataModule(*encode(raw, None, enrich=True))
    z = run(name, data, {}, seed=0)[0].embeddings()
    largest = np.maximum.reduceat(numbers[:, 0], graph.offsets[:-1])
    made_up = pd.qcut(largest + rng.normal(0, 0.15, len(largest)), 3, labels=False)
    for y in (graph.labels, made_up):
        scorer = scorer_of(name, data.graph.replaced(y=to_tensor(y).long()), ("val", "test"))
        ours, cheap = scorer(z)["test/accuracy"], scorer.references()["test/reference_accuracy"]
        yield f"{100 * ours:.1f} ({100 * cheap:.1f})"


if __name__ == "__main__":
    quieten_lightning()
    rows = [[name, *measure(name)] for name in COLLECTIONS]
    print(markdown(["", "real label", "a number's maximum"], rows))
