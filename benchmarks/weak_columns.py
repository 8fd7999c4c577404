"""What columns that say nothing cost the default: real edges, with no features and with noise.

The splits and the probe are the portfolio's, at one training seed.
"""

import argparse

import numpy as np

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.raw_graph import RawGraph
from aug_mae.features.schema import encode
from aug_mae.run.training import quieten_lightning
from portfolio import load, run, scorer_of

GRAPHS = ["cora", "pubmed", "photo", "lastfm", "polblogs", "usa_airports"]
COLUMNS = 4


def measure(name: str) -> list[float]:
    graph = load(name).graph
    ids, found = np.arange(graph.num_nodes), []
    for matrix in (None, np.random.default_rng(0).standard_normal((len(ids), COLUMNS), "f4")):
        raw = RawGraph(*graph.edge_index.numpy(), ids, ids, matrix=matrix, labels=graph.labels)
        data = MemoryDataModule(*encode(raw, None, enrich=True))
        scorer = scorer_of(name, data.graph, ("val", "test"))
        found.append(scorer(run(name, data, {}, seed=0)[0].embeddings())["test/accuracy"])
    return [*found, scorer.references()["test/reference_accuracy"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS)
    names = parser.parse_args().graphs
    quieten_lightning()
    rows = [[name, *(f"{100 * score:.1f}" for score in measure(name))] for name in names]
    print(markdown(["", "no features", "columns of noise", "best cheap reference"], rows))
