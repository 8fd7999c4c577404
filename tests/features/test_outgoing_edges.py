"""In a directed graph, the default also describes a node's outgoing edges."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from aug_mae import GraphEmbedder
from aug_mae.evaluation.references import node_references
from aug_mae.features.fitting import fit_default
from aug_mae.features.inputs import Inputs
from aug_mae.graph import build_adjacency

NODES, ENDS = 400, ["source", "target"]


def payments(seed=0):
    """The edges, the nodes, and for each node what pandas says of its outgoing edges."""
    rng = np.random.default_rng(seed)
    chances = rng.lognormal(0, 1, NODES)
    pairs = [rng.choice(NODES, 3000, p=chances / chances.sum()), rng.integers(NODES, size=3000)]
    edges = pd.DataFrame(np.transpose(pairs), columns=ENDS)
    edges = edges.query("source != target").drop_duplicates().sort_values(["target", "source"])
    edges["amount"] = rng.normal(size=len(edges))
    nodes = pd.DataFrame({"age": rng.normal(size=NODES)})
    sent = edges.join(nodes, on="target").groupby("source")
    means = sent[["age", "amount"]].mean().assign(degree=np.log1p(sent.size()))
    return edges, nodes, means.reindex(range(NODES), fill_value=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_description_is_that_of_a_groupby(seed):
    edges, nodes, expected = payments(seed)
    adjacency = build_adjacency(*edges[ENDS].to_numpy().T, NODES, undirected=False)
    x, amounts = nodes.to_numpy("f4"), edges[["amount"]].to_numpy("f4")
    layout, found = fit_default(Inputs(x, adjacency, True, np.arange(NODES), edge_attr=amounts))
    blocks = layout.table().set_index("name")["columns"]
    has_edges = expected["degree"] > 0
    means = found[has_edges, blocks["outgoing_edges"].start]
    assert np.corrcoef(means, expected["amount"][has_edges])[0, 1] > 0.99999


@pytest.mark.parametrize("has_features", [True, False])
def test_the_embedding_holds_it_and_so_does_a_stored_model_s(has_features):
    edges, nodes, expected = payments()
    if not has_features:
        nodes = nodes.assign(age=1)
    embedder = GraphEmbedder(epochs=5, directed=True, edge_features=["amount"])
    z = embedder.fit_transform(edges, features=nodes)
    embedder.save("model.ckpt")
    again = GraphEmbedder.load("model.ckpt").transform(edges, features=nodes)
    np.testing.assert_allclose(again, z, atol=1e-4)
    z = StandardScaler().fit_transform(z)
    amounts = expected["amount"]
    assert Ridge(30).fit(z[:300], amounts[:300]).score(z[300:], amounts[300:]) > 0.7


def test_without_structure_nothing_flows_against_the_edges():
    edges = pd.DataFrame({"source": range(9), "target": range(1, 10)})
    nodes = pd.DataFrame({"age": np.arange(10.0) ** 2})
    embedder = GraphEmbedder(epochs=2, directed=True, structure=False)
    z = embedder.fit_transform(edges, features=nodes)
    changed = embedder.transform(edges, features=nodes.replace(81, 3))
    assert (z != changed).any(1).tolist() == [False] * 9 + [True]


@pytest.mark.parametrize("undirected", [False, True])
def test_the_references_read_outgoing_edges_if_they_differ(undirected):
    edges, nodes, expected = payments()
    adjacency = build_adjacency(*edges[ENDS].to_numpy().T, NODES, undirected=undirected)
    found = dict(node_references(nodes.to_numpy("f4"), adjacency, np.arange(NODES)))
    assert [found[name].shape[1] for name in ("degrees", "hops")] == [[6, 4], [3, 3]][undirected]
    if not undirected:
        np.testing.assert_allclose(found["degrees"][:, 3], expected["degree"], atol=1e-5)
        has_edges = expected["degree"] > 0
        assert np.corrcoef(found["hops"][has_edges, 3], expected["age"][has_edges])[0, 1] > 0.99999


def test_a_label_from_the_edges_attributes_is_set_beside_their_means(cli):
    edges, nodes, expected = payments()
    edges.to_csv("edges.csv", index=False)
    nodes.assign(spent=expected["amount"]).to_csv("nodes.csv", index_label="id")
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--edge_features=amount", "--directed"]
    cli("embed", *files, "--label=spent", "--epochs=1", "--run_dir=run", "--out=z.csv")
    results = json.loads(Path("run/results.json").read_text())
    assert results["test/reference_r2"] == results["test/reference_activity_r2"] > 0.98
    assert results["test/reference_edges_r2"] > 0.98
