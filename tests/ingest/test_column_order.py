"""A stored model finds by name whatever has one, in any order."""

from contextlib import nullcontext

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData

from aug_mae import AugMAEError, GraphEmbedder

GRAPH = nx.gnm_random_graph(20, 50, seed=0)
EDGES, ADJACENCY = nx.to_pandas_edgelist(GRAPH), nx.to_scipy_sparse_array(GRAPH)
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))


def stored(graph, features=None, **options):
    embedder = GraphEmbedder(16, epochs=1, **options)
    z = embedder.fit_transform(graph, features=features)
    embedder.save("model.ckpt")
    return GraphEmbedder.load("model.ckpt"), z


@pytest.mark.parametrize("graph", [ADJACENCY, GRAPH, EDGES], ids=["SciPy", "networkx", "pandas"])
@pytest.mark.parametrize("label", [np.arange(20) % 2, list("xy") * 10], ids=["numbers", "text"])
def test_columns_are_found_in_any_order_with_or_without_the_label(graph, label):
    labelled = FRAME.assign(y=label)[list("yabc")]
    model, z = stored(graph, labelled, ignore=["y"])
    for frame in (
        labelled,
        FRAME,
        FRAME[list("cab")],
        labelled.assign(y=labelled["y"][::-1].values),
    ):
        np.testing.assert_allclose(model.transform(graph, features=frame), z, atol=1e-6)


def test_columns_go_by_position_as_an_array_and_are_refused_if_renamed():
    model, z = stored(ADJACENCY, FRAME)
    np.testing.assert_allclose(model.transform(ADJACENCY, features=FRAME.to_numpy()), z, atol=1e-6)
    with pytest.raises(AugMAEError, match="lacks the columns 'b'"):
        model.transform(ADJACENCY, features=FRAME.rename(columns={"b": "d"}))


def test_a_column_that_was_left_out_need_not_come_again():
    model, z = stored(ADJACENCY, FRAME.assign(name=[f"n{i}" for i in range(20)]))
    np.testing.assert_allclose(model.transform(ADJACENCY, features=FRAME), z, atol=1e-6)


def test_a_warm_start_keeps_the_columns_order():
    stored(ADJACENCY, FRAME)
    warm = GraphEmbedder(epochs=1, warm_start="model.ckpt")
    found = (warm.fit_transform(ADJACENCY, features=f) for f in (FRAME, FRAME[list("cab")]))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("flag", ["--directed", "--bipartite"])
def test_ends_with_unusual_names_keep_their_roles(cli, flag):
    edges = EDGES.set_axis(["payer", "payee"], axis=1)
    edges.to_csv("edges.csv", index=False)
    edges[["payee", "payer"]].to_csv("turned.csv", index=False)
    cli("embed", "--edges=edges.csv", flag, "--epochs=1", "--run_dir=run", "--out=z.csv")
    last = "run/checkpoints/last.ckpt"
    cli("embed", "--edges=turned.csv", f"--checkpoint={last}", "--out=a.csv")
    cli("predict", "--data.edges=turned.csv", f"--ckpt_path={last}", "--out=b.csv")
    for again in ("a.csv", "b.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(again), pd.read_csv("z.csv"))


def shop(**counts):
    graph, ends = HeteroData(), torch.tensor(EDGES.to_numpy().T)
    graph["user"].num_nodes, graph["item"].x = 20, torch.tensor(FRAME.to_numpy())
    for relation, count in counts.items():
        graph["user", relation, "item"].edge_index = ends[:, :count]
        graph["user", relation, "item"].edge_attr = ends[:, :count].T % 3
    return graph


def test_relations_are_found_in_any_order_and_may_be_empty():
    model, z = stored(shop(views=50, buys=10))
    np.testing.assert_allclose(model.transform(shop(buys=10, views=50)), z, atol=1e-6)
    assert model.transform(shop(buys=0, views=50)).shape == z.shape
    with pytest.raises(AugMAEError, match="'user buys item', 'user returns item'"):
        model.transform(shop(views=50, returns=10))


@pytest.mark.parametrize("factor", [1, 1.02, 1000, 0.001])
def test_a_column_in_another_unit_is_refused(factor):
    nodes = FRAME.assign(height=1.7 + 0.1 * FRAME["a"])
    model, _ = stored(EDGES, nodes)
    with nullcontext() if 1 <= factor < 2 else pytest.raises(AugMAEError, match="lie far"):
        model.transform(EDGES, features=nodes.assign(height=nodes["height"] * factor))
