"""Collections whose nodes have continuous columns or a text."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge, RidgeClassifier

from aug_mae import FileDataModule, GraphEmbedder
from aug_mae.evaluation.references import collection_references
from aug_mae.features import continuous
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
    np.testing.assert_array_equal(*(data.schema.enrichment.known_patterns for data in both))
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
