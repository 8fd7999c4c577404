"""Edges with many categories, or with continuous values."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

from aug_mae import GraphEmbedder
from aug_mae.features import by_attribute
from aug_mae.graph import build_adjacency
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
    found = by_attribute.positions(adjacency, matrix.data)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-2)


@pytest.mark.parametrize("sign", [1, -1])
def test_values_place_the_nodes_of_a_grown_graph_whether_high_means_near_or_far(sign):
    edges = feelings(sign)
    fitted = embedder()
    before = fitted.fit_transform(edges[(edges["source"] < 540) & (edges["target"] < 540)])
    fitted.save("model.ckpt")
    after = GraphEmbedder.load("model.ckpt").set_output(transform="pandas").transform(edges)
    probe = RidgeClassifier().fit(before, GROUP[before.index])
    assert probe.score(after.loc[range(540, NODES)], GROUP[540:]) > 0.9


def test_values_that_are_noise_take_no_room():
    widths = [embedder().fit(feelings(sign)).model_.in_features for sign in (0, 1)]
    assert widths[1] - widths[0] == by_attribute.WIDTH


@pytest.mark.parametrize("edges", [feelings(1), facts()], ids=["values", "categories"])
def test_a_model_with_features_takes_another_graph_and_one_with_no_edge(edges):
    x = np.random.default_rng(0).normal(size=(NODES, 3))
    fitted = embedder().fit(edges, features=x)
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
    assert model.encoder.bypass == model.hparams["bypass_features"] > 160


def test_a_label_in_the_values_is_set_beside_their_singular_vectors(cli):
    feelings(1).to_csv("edges.csv", index=False)
    pd.Series(GROUP, name="group").to_csv("nodes.csv", index_label="id")
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--edge_features=value", "--label=group"]
    said = cli("embed", *files, "--epochs=1", "--run_dir=run", "--out=z.csv")
    assert "The best cheap reference is 'singular-number1'" in said
    assert results("run")["test/accuracy"] > 0.9
