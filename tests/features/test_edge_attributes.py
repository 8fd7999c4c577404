"""Edges with many categories, or with continuous values."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

from aug_mae import AugMAEError, GraphEmbedder
from aug_mae.features.edge_weights import are_distances
from aug_mae.features.sources import edge_attributes
from aug_mae.graph import build_adjacency
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from support import results

NODES = 600
GROUP = np.arange(NODES) % 3


def random_edges(count=6000, seed=0):
    ends = np.random.default_rng(seed).integers(NODES, size=(count, 2))
    return pd.DataFrame(ends, columns=["source", "target"])


def feelings(sign, **options):
    edges = random_edges(**options)
    is_within = GROUP[edges["source"]] == GROUP[edges["target"]]
    return edges.assign(value=np.random.default_rng(1).normal(2 * sign * is_within))


def facts():
    """Each group has twenty of the sixty relations, as their source."""
    edges = random_edges(2400)
    numbers = 3 * np.random.default_rng(1).integers(20, size=len(edges)) + GROUP[edges["source"]]
    return edges.assign(value=[f"r{number}" for number in numbers])


def embedder(**options):
    return GraphEmbedder(epochs=2, edge_features=["value"], **options).set_output(
        transform="pandas"
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_positions_span_the_singular_vectors_of_the_values(seed):
    rng = np.random.default_rng(seed)
    adjacency = build_adjacency(*rng.integers(24, size=(2, 200)), 24, undirected=False)
    matrix = adjacency.astype(np.float32)
    matrix.data = rng.standard_normal(adjacency.nnz, np.float32)
    both = (matrix + matrix.T).toarray()
    totals = abs(both).sum(1) + abs(both).sum(1).mean()
    vectors, lengths, _ = np.linalg.svd(both / np.sqrt(np.outer(totals, totals)))
    expected = vectors[:, :16] * np.sqrt(lengths[:16] - 0.98 * lengths[15])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = edge_attributes.embedding(adjacency, matrix.data, 16)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-2)


@pytest.mark.parametrize("edges", [feelings(1), facts()], ids=["values", "categories"])
def test_a_model_with_features_takes_another_graph_and_one_with_no_edge(edges):
    x = np.random.default_rng(0).normal(size=(NODES, 3))
    fitted = embedder().fit(edges, features=x).set_params(structure=False)
    other = edges.assign(target=edges["target"].to_numpy()[::-1])
    for graph in (other, nx.empty_graph(NODES)):
        assert np.isfinite(fitted.transform(graph, features=x)).all(axis=None)


def test_a_node_s_relations_show_in_its_look_alikes():
    fitted = embedder(directed=True)
    z = fitted.fit_transform(facts())
    assert cross_val_score(RidgeClassifier(), z, GROUP[z.index]).mean() > 0.93
    nearest = fitted.similar(top=1)
    assert (
        np.mean(GROUP[nearest["source"].astype(int)] == GROUP[nearest["target"].astype(int)]) > 0.7
    )


def test_with_every_part_at_once_the_layers_keep_their_room():
    rng, edges = np.random.default_rng(0), feelings(1)
    edges["kind"] = rng.choice(list("abcdefgh"), len(edges))
    edges = edges.loc[edges.index.repeat(rng.integers(1, 4, len(edges)))]
    crowded = GraphEmbedder(epochs=1, directed=True, edge_features=["value", "kind"])
    model = crowded.fit(edges, features=rng.normal(size=(NODES, 60))).model_
    assert model.encoder.bypass == model.hparams["bypass_features"] > 100


def test_a_label_in_the_values_is_set_beside_their_singular_vectors(cli):
    feelings(1).to_csv("edges.csv", index=False)
    pd.Series(GROUP, name="group").to_csv("nodes.csv", index_label="id")
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--edge_features=value", "--label=group"]
    said = cli("embed", *files, "--epochs=1", "--run_dir=run", "--out=z.csv")
    assert "The best cheap reference is 'singular-number1'" in said
    assert results("run")["test/reference_accuracy"] > 0.9


def distances(count=60):
    rng = np.random.default_rng(0)
    points = 2 * np.eye(3)[GROUP[:count]] + rng.normal(0, 0.5, (count, 3))
    return squareform(pdist(points))


@pytest.mark.parametrize("as_matrix", [pd.DataFrame, sp.csr_array, nx.from_numpy_array])
def test_a_table_of_distances_works_as_the_warnings_advise(as_matrix, caplog):
    table = as_matrix(distances())
    with pytest.raises(AugMAEError, match="nearly all pairs"):
        GraphEmbedder(epochs=1).fit(table)
    GraphEmbedder(epochs=1, ignore=["weight"]).fit(table)
    assert "Nearly all pairs" in caplog.text
    GraphEmbedder(epochs=1, weight=True).fit(table)
    assert "look like distances" in caplog.text
    caplog.clear()
    z = GraphEmbedder(epochs=1, edge_features=["weight"]).fit_transform(table)
    assert "WARNING" not in caplog.text
    assert cross_val_score(RidgeClassifier(), z, GROUP[:60]).mean() > 0.9


def test_the_signed_entries_of_matrices_are_attributes_in_a_collection_and_in_two_modes():
    signed = sp.csr_array([[0, -1.5, 0], [2, 0, 0.5], [0, 3, 0]])
    roles = Roles(edge_features=["weight"])
    raw = from_object([signed, 2 * signed.tocsc()], None, roles, Reading())
    expected = sp.block_diag([signed, 2 * signed]).toarray()[raw.sources, raw.targets]
    np.testing.assert_array_equal(raw.edge_values.attributes.read(0), expected)
    raw = from_object(signed[:2], None, replace(roles, bipartite=True), Reading())
    np.testing.assert_array_equal(raw.edge_values.attributes.read(0), [-1.5, 2, 0.5])


def test_similarities_and_random_weights_are_not_taken_for_distances():
    rng = np.random.default_rng(0)
    for table in (np.exp(-distances()), *(squareform(rng.random(190)) for _ in range(50))):
        assert not are_distances(sp.csr_array(table - np.diag(table.diagonal())))
    assert are_distances(sp.csr_array(distances(20)))


@pytest.mark.parametrize(
    ("name", "is_distance"),
    [("dist:int", True), ("DistanceKm", True), ("length", True), ("call_length", False)],
)
def test_weights_that_are_named_like_distances_get_a_warning(name, is_distance, caplog):
    edges = random_edges(50).assign(**{name: np.arange(1, 51)})
    from_object(edges, None, Roles(weight=name), Reading())
    assert ("may be distances" in caplog.text) == is_distance
