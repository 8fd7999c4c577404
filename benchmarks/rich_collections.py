"""Collections whose nodes have words or vectors, with and without each graph's mean features.

The splits and the probe are the portfolio's, at one training seed.
"""

from functools import partial
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import normalize

from aug_mae import GraphDataModule
from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.graph import to_matrix
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.run.training import quieten_lightning
from portfolio import load
from with_and_without import score_collection

GRAPHS, MOST_NEIGHBOURS = 1500, 12


def collection(ends: np.ndarray, x: object, offsets: np.ndarray, labels: np.ndarray) -> RawGraph:
    nodes, graphs = np.arange(offsets[-1]), np.arange(len(labels))
    return RawGraph(*ends, nodes, graphs, matrix=x, offsets=offsets, labels=labels)


def neighbourhoods(name: str, width: int | None = None) -> RawGraph:
    """A node with some neighbours, and its label. With `width`, the words become dense vectors."""
    graph, rng = load(name).graph, np.random.default_rng(1)
    adjacency, x = graph.adjacency, to_matrix(graph.given_x)
    if width is not None:
        rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
        x = (TruncatedSVD(width, random_state=0).fit_transform(normalize(x)) @ rotation).astype(
            "f4"
        )
    centres = rng.permutation(np.flatnonzero(graph.degrees >= 2))[:GRAPHS]
    around = (rng.permutation(adjacency[[centre]].indices)[:MOST_NEIGHBOURS] for centre in centres)
    members = list(map(np.append, around, centres))
    ends = sp.block_diag([adjacency[own][:, own] for own in members]).nonzero()
    offsets = np.cumsum([0, *map(len, members)])
    return collection(np.stack(ends), x[np.concatenate(members)], offsets, graph.labels[centres])


def with_noise(name: str) -> RawGraph:
    graph = GraphDataModule(name).graph
    noise = np.random.default_rng(1).standard_normal((graph.num_nodes, 100), np.float32)
    x = np.hstack([graph.x.to_dense(), noise])
    return collection(graph.edge_index.numpy(), x, graph.offsets, graph.labels)


CASES = {
    **{f"{n}, words": partial(neighbourhoods, n) for n in ("cora", "photo", "cora_ml")},
    **{f"{n}, vectors of 300": partial(neighbourhoods, n, 300) for n in ("cora", "blogcatalog")},
    "cora, vectors of 40": partial(neighbourhoods, "cora", 40),
    "PROTEINS with 100 columns of noise": partial(with_noise, "PROTEINS"),
}


def measure(raw: RawGraph) -> list[str]:
    both = [MemoryDataModule(*encode(raw, None, enrich=True))]
    with patch("aug_mae.features.collection_structure._has_rich_features", return_value=False):
        both.append(MemoryDataModule(*encode(raw, None, enrich=True)))
    return score_collection(*both)


if __name__ == "__main__":
    quieten_lightning()
    rows = [[name, *measure(make())] for name, make in CASES.items()]
    print(markdown(["", "ours", "without", "best cheap reference"], rows))
