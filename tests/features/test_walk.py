"""The whitened walk, which stands in for the eigenvectors of a large graph."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import inv, sqrtm
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import normalize

from aug_mae import GraphEmbedder
from aug_mae.features import defaults
from aug_mae.features.sources import walk
from aug_mae.graph import build_adjacency
from support import REPOSITORY, community_edges

EDGES = pd.DataFrame(np.transpose(community_edges(1200, 12)), columns=["source", "target"])


@pytest.mark.parametrize("block_values", [2**26, 1])
def test_it_is_the_formula_in_dense_matrices(block_values, monkeypatch):
    monkeypatch.setattr(walk, "_BLOCK_VALUES", block_values)
    adjacency = build_adjacency(*community_edges(400, 40, degree=4), 400, undirected=True)
    z = walk._codes(np.arange(400), 20).astype(float)
    for _ in range(10):
        z = normalize(z + adjacency @ z)
    z -= z.mean(0)
    products = z.T @ z
    expected = normalize(z @ inv(sqrtm(products + 1e-3 * products.trace() / 20 * np.eye(20))))
    np.testing.assert_allclose(
        walk.embedding(adjacency, np.arange(400), 20, 10), expected, atol=1e-3
    )


def test_a_classifier_holds_for_the_new_nodes_of_a_grown_graph(monkeypatch):
    monkeypatch.setattr(defaults, "WALK_MIN_NODES", 0)
    embedder = GraphEmbedder(epochs=2).set_output(transform="pandas")
    before = embedder.fit_transform(EDGES[(EDGES < 1100).all(axis=1)])
    new = np.arange(1100, 1200)
    after = embedder.transform(EDGES.sample(frac=1, random_state=0)).loc[new]
    assert RidgeClassifier().fit(before, before.index % 12).score(after, new % 12) > 0.9


def test_a_stored_model_gives_its_embeddings():
    folder = REPOSITORY / "tests/stored/format-3-walk"
    z = GraphEmbedder.load(folder / "model.ckpt").transform(pd.read_csv(folder / "edges.csv"))
    np.testing.assert_allclose(z, pd.read_csv(folder / "embeddings.csv"), atol=1e-3)
