"""Ids, columns and graphs that only Python objects have."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, HeteroData

from aug_mae import AugMAEError, GraphEmbedder

GRAPH = nx.gnm_random_graph(20, 50, seed=0)
EDGES = nx.to_pandas_edgelist(GRAPH)


def embedder(**options):
    return GraphEmbedder(16, epochs=1, **options)


def test_a_node_table_may_be_an_index_alone():
    ids = [99, *range(20)]
    expected = embedder().fit_transform(EDGES, features=pd.DataFrame({"id": ids}))
    found = embedder().fit_transform(EDGES, features=pd.DataFrame(index=ids))
    np.testing.assert_array_equal(found, expected)


def test_bins_are_categories_in_a_dataframe_and_in_parquet(cli):
    nodes = pd.DataFrame({"id": range(20), "age": pd.cut(np.arange(20), [1, 5, 12, 20])})
    expected = embedder().fit_transform(EDGES, features=nodes.astype({"age": "string"}))
    np.testing.assert_array_equal(embedder().fit_transform(EDGES, features=nodes), expected)
    EDGES.to_csv("edges.csv", index=False)
    nodes.assign(age=nodes["age"].astype("interval")).to_parquet("nodes.parquet")
    files = ["--edges=edges.csv", "--nodes=nodes.parquet", "--out=z.csv"]
    assert "one-hot: 'age' (3)" in cli("embed", *files, "--epochs=1")


def test_a_stored_model_reads_durations_alike_in_any_unit(cli):
    waits = pd.to_timedelta([None, *np.arange(19) ** 2], "min")
    first, other = (pd.DataFrame({"id": range(20), "wait": waits.as_unit(u)}) for u in ("s", "ns"))
    z = (fitted := embedder()).fit_transform(EDGES, features=first)
    fitted.save("model.ckpt")
    for model in (fitted, GraphEmbedder.load("model.ckpt")):
        np.testing.assert_allclose(model.transform(EDGES, features=other), z, atol=1e-5)
    EDGES.to_csv("edges.csv", index=False)
    other.to_parquet("nodes.parquet")
    cli(
        "embed",
        "--edges=edges.csv",
        "--nodes=nodes.parquet",
        "--checkpoint=model.ckpt",
        "--out=z.csv",
    )
    np.testing.assert_allclose(pd.read_csv("z.csv", index_col="id"), z, atol=1e-5)


def test_networkx_s_ids_keep_their_spaces():
    graph = nx.relabel_nodes(GRAPH, lambda node: f" n{node} ")
    assert list(embedder().fit(graph).ids_) == list(graph)


@pytest.mark.parametrize(
    "name",
    [float, lambda i: b"n%d" % i, lambda i: pd.Timestamp(2020, 1, i + 1)],
    ids=["float", "bytes", "date"],
)
def test_an_id_is_asked_for_as_the_table_had_it(name):
    fitted = embedder().fit(EDGES.map(name))
    own = fitted.ids_[0]
    assert fitted.similar(name(EDGES.iloc[0, 0]), top=2)["source"].tolist() == [own] * 2


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_time_as_an_id_is_found_in_any_unit(unit):
    fitted = embedder().fit(EDGES.astype("datetime64[s]").astype(f"datetime64[{unit}]"))
    found = fitted.similar(pd.Timestamp(int(EDGES.iloc[0, 0]), unit="s"), top=1)
    assert found["source"].tolist() == [fitted.ids_[0]]


def test_a_tuple_is_one_id_if_the_graph_has_it_and_else_several():
    grid = embedder().fit(nx.grid_2d_graph(4, 4))
    assert grid.similar((1, 2), top=1)["source"].tolist() == [(1, 2)]
    assert embedder().fit(GRAPH).similar((1, 2), top=1)["source"].tolist() == [1, 2]
    with pytest.raises(AugMAEError, match=r"no id \(9, 9\)"):
        grid.similar([(9, 9)])


def test_a_type_with_no_nodes_changes_nothing():
    graph = HeteroData()
    graph["user"].x = torch.randn(20, 3)
    graph["user", "knows", "user"].edge_index = torch.tensor(EDGES.to_numpy().T)
    expected = embedder().fit_transform(graph)
    graph["shop"].x = torch.empty(0, 2)
    np.testing.assert_array_equal(embedder().fit_transform(graph), expected)


@pytest.mark.parametrize("library", ["networkx", "PyG"])
def test_a_graph_with_no_edges_gets_the_same_row_alone_as_among_others(library):
    graphs = [nx.path_graph(size) for size in range(1, 9)]
    options = {"weight": "length", "edge_features": ["bond"]}
    for graph in graphs:
        for a, b, attributes in graph.edges(data=True):
            attributes.update(length=a + b, bond=a % 3)
    if library == "PyG":
        ends = [torch.tensor(list(graph.edges)).long().view(-1, 2) for graph in graphs]
        graphs, options = [Data(None, e.T, e % 3, num_nodes=len(e) + 1) for e in ends], {}
    z = (fitted := embedder(**options)).fit_transform(graphs)
    np.testing.assert_allclose(fitted.transform(graphs[:1]), z[:1], atol=1e-5)
