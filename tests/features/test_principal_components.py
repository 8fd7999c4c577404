"""Principal components keep their relative sizes, and other numbers are standardised."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from aug_mae import FileDataModule, GraphEmbedder
from aug_mae.evaluation.references import node_references
from aug_mae.features.columns.scaling import Scaling
from aug_mae.graph import build_adjacency


def components(count, nodes=600):
    """Three classes, which differ in the first two components alone."""
    rng, labels = np.random.default_rng(0), np.arange(nodes) % 3
    x = rng.standard_normal((nodes, 200))
    x[:, :3] += 4 * np.eye(3)[labels]
    return PCA(count, svd_solver="full").fit_transform(x), labels


def random_edges(nodes=600):
    return pd.DataFrame(np.random.default_rng(0).integers(nodes, size=(5 * nodes, 2)))


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
def test_components_are_divided_by_the_first_ones_deviation(unit, stored):
    x = components(20)[0][:, np.random.default_rng(0).permutation(20)]
    given = stored(x * unit)
    np.testing.assert_allclose(Scaling.fit(given)(given), x / x.std(0).max(), atol=1e-5)


def test_no_component_is_buried():
    x = PCA(50).fit_transform(load_digits().data)
    assert x.std(0).min() < 0.1 * x.std(0).max()
    assert Scaling.fit(x)(x).std(0).min() == pytest.approx(0.3, abs=0.05)


def test_other_columns_beside_components_are_standardised():
    x, rng = components(20)[0], np.random.default_rng(1)
    others = rng.normal([0, 0, 50], [100, 0.01, 1], (600, 3))
    both = np.hstack([others, x])
    expected = np.hstack([scale(others), x / x.std(0).max()])
    np.testing.assert_allclose(Scaling.fit(both)(both), expected, atol=1e-5)


def test_centred_measurements_that_go_together_are_standardised():
    x = load_breast_cancer().data
    x = x - x.mean(0)
    np.testing.assert_allclose(Scaling.fit(x)(x), scale(x).clip(-8, 8), atol=1e-5)


def test_the_model_and_the_reference_read_a_tables_components_at_their_sizes():
    x, edges = components(20)[0], random_edges()
    edges.to_csv("edges.csv", header=["source", "target"], index=False)
    table = pd.DataFrame(x, columns=[f"pc{place:02}" for place in range(20)])
    table.to_csv("nodes.csv", index_label="id")
    graph = FileDataModule("edges.csv", "nodes.csv", enrich=True).graph
    inputs = graph.features[graph.ids.astype(int).argsort(), :20]
    adjacency = build_adjacency(*edges.to_numpy().T, 600, undirected=True)
    reference = dict(node_references(x, adjacency, np.arange(600)))["features"]
    for found in (inputs, reference):
        np.testing.assert_allclose(found / found[:, 0].std(), x / x[:, 0].std(), atol=1e-4)


def test_the_faint_components_do_not_drown_the_first_in_the_embeddings():
    (x, labels), scores = components(150), []
    for features in (x, scale(x)):
        z = GraphEmbedder(epochs=10).fit_transform(random_edges(), features=features)
        scores.append(KNeighborsClassifier().fit(z[:60], labels[:60]).score(z[60:], labels[60:]))
    assert scores[0] > 0.9 > scores[1] + 0.15
