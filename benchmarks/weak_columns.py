"""What features that say nothing cost the default: real edges, with no features and with noise.

The splits and the probe are the portfolio's, at one training seed.
"""

import argparse

import numpy as np

from aug_mae.arrays import one_hot
from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.run.training import quieten_lightning
from portfolio import load, run, scorer_of

GRAPHS = ["cora", "pubmed", "photo", "lastfm", "polblogs", "usa_airports"]
COLUMNS, VOCABULARY, WORDS_A_NODE = 4, 3000, 10


def measure(name: str) -> list[str]:
    graph, rng = load(name).graph, np.random.default_rng(0)
    ids, chances = np.arange(graph.num_nodes), 1 / np.arange(1, VOCABULARY + 1)
    numbers = rng.standard_normal((len(ids), COLUMNS), "f4")
    words = rng.choice(VOCABULARY, (WORDS_A_NODE, len(ids)), p=chances / chances.sum())
    cells = []
    for matrix in (None, numbers, sum(one_hot(codes, VOCABULARY) for codes in words)):
        raw = RawGraph(*graph.edge_index.numpy(), ids, ids, matrix=matrix, labels=graph.labels)
        data = MemoryDataModule(*encode(raw, None, enrich=True))
        scorer = scorer_of(name, data.graph, ("val", "test"))
        ours = scorer(run(name, data, {}, seed=0)[0].embeddings())["test/accuracy"]
        cheap = scorer.references()["test/reference_accuracy"]
        cells.append(f"{100 * ours:.1f} ({100 * cheap:.1f})")
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=GRAPHS)
    names = parser.parse_args().graphs
    quieten_lightning()
    rows = [[name, *measure(name)] for name in names]
    print(markdown(["", "no features", "numbers of noise", "words of noise"], rows))
