"""In a collection, the default also describes the edges' weights, numbers and other direction."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from aug_mae import GraphEmbedder
from aug_mae.evaluation.references import collection_references
from aug_mae.features.sources.continuous import edge_summaries


def weighted_graphs(seed, count=120):
    """Some have no edge, among them the first and the last."""
    rng, graphs = np.random.default_rng(seed), []
    for number in range(count):
        edges = 0 if number % 17 == 0 else rng.integers(15, 30)
        graph, spread = nx.gnm_random_graph(10, edges, rng), rng.uniform(0.1, 1)
        for *_, values in graph.edges(data=True):
            values["weight"] = rng.lognormal(0, spread)
        graphs.append(graph)
    return graphs


def described(graphs, transform):
    weights = [pd.Series(nx.get_edge_attributes(g, "weight").values(), dtype=float) for g in graphs]
    weights = map(transform, weights)
    return np.nan_to_num([[w.mean(), w.std(ddof=0), w.min(), w.max()] for w in weights])


@pytest.mark.parametrize("seed", range(3))
def test_the_summaries_are_those_of_each_graph_alone(seed):
    graphs = weighted_graphs(seed)
    adjacency = nx.to_scipy_sparse_array(nx.disjoint_union_all(graphs))
    attributes = np.column_stack([adjacency.data > 1, adjacency.data])
    found = edge_summaries(adjacency, attributes, np.array([False, True]), 10 * np.arange(121))
    np.testing.assert_allclose(found[:, ::2], described(graphs, np.log), atol=1e-5)
    np.testing.assert_allclose(found[:, 1::2], described(graphs, pd.Series), atol=1e-5)


@pytest.mark.parametrize("option", [{"weight": True}, {"edge_features": ["weight"]}])
def test_the_embedding_holds_the_weights_spread_and_so_does_a_stored_model_s(option):
    graphs, embedder = weighted_graphs(0), GraphEmbedder(epochs=1, **option)
    z = embedder.fit_transform(graphs)
    assert cross_val_score(Ridge(10), z, described(graphs, np.log)[:, 1]).mean() > 0.8
    embedder.save("model.ckpt")
    for own in (slice(0, 1), slice(1, 4)):
        again = GraphEmbedder.load("model.ckpt").transform(graphs[own])
        np.testing.assert_allclose(again, z[own], atol=1e-3)


def trees():
    """Each has as many nodes at each depth, so that no node's incoming edges tell them apart."""
    parents = [[1] * (8 - share) + [2] * share for share in range(5)]
    return [nx.DiGraph([(0, 1), (0, 2), *zip(own, range(3, 11), strict=True)]) for own in parents]


def test_trees_that_differ_only_in_their_outgoing_edges_get_different_embeddings():
    embedder = GraphEmbedder(epochs=1, directed=True)
    z = embedder.fit_transform(trees() * 2)
    assert len(np.unique(z.round(2), axis=0)) == 5
    embedder.save("model.ckpt")
    np.testing.assert_allclose(
        GraphEmbedder.load("model.ckpt").transform(trees()), z[:5], atol=1e-3
    )


def test_the_references_read_the_other_direction_and_the_weights():
    adjacency = nx.to_scipy_sparse_array(nx.disjoint_union_all(trees() * 2)).T.tocsr()
    graph_index = np.repeat(range(10), 11)
    found = dict(collection_references(None, adjacency * 2.0, graph_index, np.arange(10)))
    distinct = [
        len(np.unique(found[n].toarray(), axis=0))
        for n in ("wl2", "wl2-reversed", "wl2-undirected")
    ]
    assert distinct == [1, 5, 5]
    np.testing.assert_allclose(found["edges"], [np.log([2, 1, 2, 2])] * 10, atol=1e-6)
