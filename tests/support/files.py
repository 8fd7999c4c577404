"""Reading small files that a test spells out."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from aug_mae import FileDataModule
from support import EXAMPLES

EDGES, NODES = ((EXAMPLES / name).read_text() for name in ("edges.csv", "nodes.csv"))


def load(edges, nodes=None, edge_file="edges.csv", **options):
    for name, text in ((edge_file, edges), ("nodes.csv", nodes)):
        if text is not None:
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return FileDataModule(edge_file, None if nodes is None else "nodes.csv", **options).graph


def edge_set(graph):
    """As "source>target", with each undirected edge once."""
    targets, sources = graph.adjacency.nonzero()
    pairs = set(zip(graph.ids[sources], graph.ids[targets], strict=True))
    return {f"{a}>{b}" for a, b in pairs if a < b or (b, a) not in pairs}


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def assert_same(graph, clean):
    assert graph.ids.tolist() == clean.ids.tolist()
    np.testing.assert_allclose(dense(graph.adjacency), dense(clean.adjacency), rtol=1e-6)
    np.testing.assert_allclose(dense(graph.features), dense(clean.features), atol=1e-6)
    np.testing.assert_array_equal(graph.labels, clean.labels)
    np.testing.assert_array_equal(graph.split, clean.split)
