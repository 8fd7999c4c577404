"""Collections whose nodes have continuous columns or a text."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from torch_geometric.data import Data

from aug_mae import FileDataModule, GraphEmbedder
from aug_mae.evaluation.references import collection_references
from aug_mae.features.sources import continuous
from aug_mae.graph import build_adjacency

GRAPHS = 120


def collection(seed=0):
    rng, trees = np.random.default_rng(seed), []
    for number in range(GRAPHS):
        tree = nx.random_labeled_tree(int(rng.integers(4, 16)), seed=number)
        trees.append(nx.to_pandas_edgelist(tree).assign(graph=number))
    edges = pd.concat(trees, ignore_index=True)
    nodes = edges.melt("graph", value_name="id")[["graph", "id"]].drop_duplicates()
    nodes = nodes.sort_values(["graph", "id"], ignore_index=True)
    size = len(nodes)
    return edges, nodes.assign(atom=rng.choice(list("CNO"), size), charge=rng.normal(size=size))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_codes_flags_and_words_are_not_continuous(form):
    rng = np.random.default_rng(0)
    code, flag = rng.integers(30, size=500) - 14.5, rng.random(500) < 0.3
    x = np.column_stack([code, rng.normal(size=500), flag, flag * rng.random(500)])
    assert continuous.are_continuous(form(x)).tolist() == [False, True, False, False]


@pytest.mark.parametrize("seed", range(3))
def test_summaries_are_those_of_a_groupby(seed):
    edges, nodes = collection(seed)
    starts, charge = nodes.drop_duplicates("graph").index.to_numpy(), nodes["charge"].to_numpy()
    first, second = (starts[edges["graph"]] + edges[end].to_numpy() for end in ("source", "target"))
    expected = nodes.groupby("graph")["charge"].agg(["mean", "min", "max"])
    expected["product"] = pd.Series(charge[first] * charge[second]).groupby(edges["graph"]).mean()
    adjacency = build_adjacency(first, second, len(nodes), undirected=True)
    found = continuous.summaries(charge[:, None], adjacency, starts)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_they_change_neither_our_patterns_nor_the_discrete_references():
    edges, nodes = collection()
    edges.to_csv("edges.csv", index=False)
    nodes.assign(kind=nodes["graph"] % 2).to_csv("nodes.csv", index=False)
    options = {"graph_id": "graph", "label": "kind", "enrich": True}
    both = [FileDataModule("edges.csv", "nodes.csv", ignore=i, **options) for i in ([], ["charge"])]
    with_them, alone = (
        dict(
            collection_references(g.given_x.numpy(), g.adjacency, g.graph_index, np.arange(GRAPHS))
        )
        for g in (data.graph for data in both)
    )
    assert (with_them["wl2-discrete"] != alone["wl2"]).nnz == 0
    assert with_them["summaries"].shape == (GRAPHS, 4)
    np.testing.assert_array_equal(
        *(data.schema.layout.named("wl")[0].params["vocabulary"] for data in both)
    )
    assert len({data.model_options["bypass_features"] for data in both}) == 1


def embedded(edges, nodes):
    embedder = GraphEmbedder(epochs=2, graph_id="graph")
    z = embedder.fit_transform(edges, features=nodes)
    embedder.save("model.ckpt")
    again = GraphEmbedder.load("model.ckpt").transform(edges, features=nodes)
    np.testing.assert_allclose(again, z, atol=1e-3)
    return z / np.linalg.norm(z.std(0))


@pytest.mark.parametrize("others", [[], ["atom"]])
def test_the_embedding_holds_a_graph_s_largest_value(others):
    edges, nodes = collection()
    z = embedded(edges, nodes[["graph", "id", "charge", *others]])
    largest = nodes.groupby("graph")["charge"].max()
    assert Ridge(0.3).fit(z[:80], largest[:80]).score(z[80:], largest[80:]) > 0.7


def test_numbers_do_not_drown_a_text():
    (edges, nodes), rng = collection(), np.random.default_rng(0)
    topic = np.arange(GRAPHS) % 3
    words = rng.integers(100, size=(len(nodes), 6)) + 100 * topic[nodes["graph"], None]
    z = embedded(edges, nodes.assign(text=[" ".join(f"w{w}" for w in row) for row in words]))
    assert RidgeClassifier(1).fit(z[:60], topic[:60]).score(z[60:], topic[60:]) > 0.9


def texts_on_paths(count, seed):
    """A graph's nodes lean to the words of its one of twelve topics. Its shape says nothing."""
    rng, graphs = np.random.default_rng(seed), []
    for number in range(count):
        size, chances = rng.integers(3, 9), 0.02 + 0.1 * (np.arange(240) % 12 == number % 12)
        x = torch.tensor(rng.random((size, 240)) < chances, dtype=torch.float32)
        graphs.append(Data(x, torch.tensor([range(size - 1), range(1, size)])))
    return graphs, np.arange(count) % 12


@pytest.mark.parametrize("width", [None, 48])
def test_a_stored_model_keeps_the_topic_of_a_graph_s_words_or_vectors(width):
    (graphs, topics), (later, later_topics) = texts_on_paths(240, 0), texts_on_paths(120, 1)
    if width:
        directions = torch.linalg.svd(torch.stack([graph.x.mean(0) for graph in graphs]))[2][:width]
        for graph in graphs + later:
            graph.x = graph.x @ directions.T
    embedder = GraphEmbedder(epochs=1)
    probe = KNeighborsClassifier(metric="cosine").fit(embedder.fit_transform(graphs), topics)
    embedder.save("model.ckpt")
    assert probe.score(GraphEmbedder.load("model.ckpt").transform(later), later_topics) > 0.8


def test_many_categories_that_recur_are_left_to_the_patterns():
    graphs = texts_on_paths(200, 0)[0]
    for graph in graphs:
        graph.x = torch.eye(100)[torch.randint(100, (graph.num_nodes,))]
    assert "mean_features" not in set(GraphEmbedder(epochs=1).fit(graphs).blocks_["name"])
