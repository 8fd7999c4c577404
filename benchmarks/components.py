"""Features that are principal components: as given, and standardised like other numbers.

The splits and the probe are the portfolio's, at one training seed. The second label is made up:
the sign of the last component.
"""

from itertools import product

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.graph import to_matrix
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.run.training import quieten_lightning
from portfolio import load, run, scorer_of

GRAPHS, COUNTS = ["wisconsin", "actor", "cora", "blogcatalog"], [50, 128]
OWN_LABEL = ["ours", "standardised", "best cheap reference"]
MADE_UP_LABEL = ["last one's sign", "the same, standardised"]


def measure(name: str, count: int) -> list[str]:
    graph = load(name).graph
    words = TfidfTransformer().fit_transform(to_matrix(graph.given_x))
    x, ids = PCA(count, random_state=0).fit_transform(words), np.arange(graph.num_nodes)

    def encoded(matrix: np.ndarray, labels: np.ndarray) -> MemoryDataModule:
        raw = RawGraph(*graph.edge_index.numpy(), ids, ids, matrix=matrix, labels=labels)
        return MemoryDataModule(*encode(raw, None, enrich=True))

    given, standardised = encoded(x, graph.labels), encoded(x / x.std(0), graph.labels)
    own = scorer_of(name, given.graph, ("val", "test"))
    made_up = scorer_of(name, encoded(x, (x[:, -1] > 0).astype(int)).graph, ("val", "test"))
    both = [run(name, data, {}, seed=0)[0].embeddings() for data in (given, standardised)]
    scores = [own(z)["test/accuracy"] for z in both]
    scores.append(own.references()["test/reference_accuracy"])
    return [f"{100 * score:.1f}" for score in scores + [made_up(z)["test/accuracy"] for z in both]]


if __name__ == "__main__":
    quieten_lightning()
    rows = [[f"{name}, {count}", *measure(name, count)] for name, count in product(GRAPHS, COUNTS)]
    print(markdown(["components", *OWN_LABEL, *MADE_UP_LABEL], rows))
