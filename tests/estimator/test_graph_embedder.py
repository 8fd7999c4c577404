import logging
import pickle
import random
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from torch_geometric.data import Batch, Data, HeteroData

from aug_mae import AugMAEError, GraphEmbedder
from support import EXAMPLES, assert_identical, community_graph
from support.embedders import small


def as_networkx(data):
    graph = nx.Graph()
    graph.add_nodes_from((f"n{i:03}", {"x": row}) for i, row in enumerate(data.x))
    graph.add_edges_from((f"n{a:03}", f"n{b:03}") for a, b in data.edge_index.T.tolist())
    return graph


def test_each_kind_of_graph_gives_the_same_embeddings():
    graph = community_graph(features=8)
    data = graph.to_data()
    z = small().fit_transform(data)
    assert z.shape == (120, 8)
    for other in (
        small().fit(data).transform(data),
        small().fit_transform(graph.adjacency, features=graph.features),
        small().fit_transform(
            (sp.coo_matrix(sp.triu(graph.adjacency)), sp.csr_array(graph.features))
        ),
        small().fit_transform(as_networkx(data)),
    ):
        np.testing.assert_allclose(other, z, atol=1e-4)
    assert not np.allclose(small(random_state=1).fit_transform(data), z)


def test_it_gives_what_the_command_line_gives(cli):
    files = ["--edges", EXAMPLES / "edges.csv", "--nodes", EXAMPLES / "nodes.csv"]
    cli(
        "embed",
        *files,
        "--dim=8",
        "--epochs=2",
        "--ignore=workshop",
        "--weight=hours",
        "--out=a.npz",
    )
    graph = nx.Graph()
    for tool, row in pd.read_csv(EXAMPLES / "nodes.csv", index_col=0).iterrows():
        graph.add_node(tool, **row.dropna())
    graph.add_weighted_edges_from(pd.read_csv(EXAMPLES / "edges.csv").to_numpy(), "hours")
    embedder = small(ignore=["workshop"], weight="hours")
    z = embedder.fit_transform(graph)
    np.testing.assert_allclose(z, np.load("a.npz")["embeddings"], atol=1e-5)

    embedder.save("model.ckpt")
    cli("embed", *files, "--checkpoint=model.ckpt", "--weight=hours", "--out=b.npz")
    np.testing.assert_allclose(z, np.load("b.npz")["embeddings"], atol=1e-6)


def test_defaults_separate_the_karate_clubs_from_edges_alone():
    graph = nx.karate_club_graph()
    z = GraphEmbedder(ignore=["club"]).fit_transform(graph)
    clubs = [club for _, club in graph.nodes(data="club")]
    assert cross_val_score(LogisticRegression(), z, clubs).mean() > 0.85


def test_a_list_gives_a_row_for_each_graph_in_its_order():
    graphs = [community_graph(12, features=4, seed=seed).to_data() for seed in range(12)]
    embedder = small().fit(graphs)
    z = embedder.transform(graphs)
    np.testing.assert_allclose(embedder.transform(graphs[::-1]), z[::-1], atol=1e-5)
    np.testing.assert_allclose(
        embedder.transform(Batch.from_data_list(graphs[:1])), z[:1], atol=1e-5
    )
    assert embedder.reconstruction_error(graphs).shape == (12,)

    stars = [nx.star_graph(size) for size in range(2, 14)]
    embedder = small().fit(stars)
    np.testing.assert_allclose(
        embedder.transform(stars)[11:], embedder.transform(stars[11:]), atol=1e-5
    )


def test_clone_save_load_and_pickle():
    data = community_graph().to_data()
    embedder = small(dim=np.int64(6), model_options={"mask_rate": np.float64(0.3)}, mode="sampled")
    z = embedder.fit(data).transform(data)
    assert (embedder.mode_, embedder.model_.mask_rate) == ("sampled", 0.3)
    with pytest.raises(NotFittedError):
        clone(embedder).transform(data)
    embedder.save("model.ckpt")
    loaded = GraphEmbedder.load("model.ckpt", device="cpu")
    assert loaded.get_params() == embedder.get_params()
    for copy in (loaded, pickle.loads(pickle.dumps(embedder)), clone(embedder).fit(data)):
        np.testing.assert_array_equal(copy.transform(data), z)


def test_it_is_quiet_and_leaves_everything_alone(capfd, recwarn):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        levels = [logging.getLogger(name).level for name in ("aug_mae", "lightning.pytorch")]
        return (
            random.getstate(),
            legacy[1].tolist(),
            legacy[2],
            torch.get_rng_state().tolist(),
            levels,
        )

    logging.getLogger("lightning.pytorch").setLevel(logging.INFO)
    data = community_graph().to_data()
    data.x[0, 0] = torch.nan
    copy, before = data.clone(), state()
    with torch.no_grad():
        embedder = small().fit(data)
    assert np.isfinite(embedder.transform(data)).all()
    assert np.isfinite(embedder.reconstruction_error(data)).all()
    assert state() == before
    assert_identical(data.x.nan_to_num(7), copy.x.nan_to_num(7))
    assert_identical(data.edge_index, copy.edge_index)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    assert not list(Path().iterdir())


EDGE = torch.tensor([[0], [1]])


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (HeteroData(), {}, "needs types of node"),
        (np.eye(3), {}, "got ndarray"),
        ([], {}, "empty"),
        (nx.Graph(), {}, "no nodes"),
        (sp.eye_array(2, 3), {}, "square"),
        (Data(torch.ones(1, 2), EDGE), {}, "there are 1 nodes"),
        (Data(torch.ones(2, 2), torch.ones(3, 2).long()), {}, r"shape \(2, edges\)"),
        (Data(torch.full((2, 2), torch.inf), EDGE), {}, "infinite"),
        ([Data(torch.ones(2, 2), EDGE), Data(torch.ones(2, 3), EDGE)], {}, "differ in width"),
        (Data(torch.ones(2, 2), EDGE), {"weight": True}, "no edge_weight"),
        (Data(torch.ones(2, 2), EDGE), {"epochs": 0}, "epochs must be"),
        (Data(torch.ones(2, 2), EDGE), {"model_options": {"mask": 1}}, "model_options"),
    ],
)
def test_bad_input(graph, options, message):
    with pytest.raises(AugMAEError, match=message):
        small(**options).fit(graph)


def test_other_features_than_those_fitted_are_refused():
    embedder = small().fit(Data(torch.eye(2), EDGE))
    with pytest.raises(AugMAEError, match="matrix of 2 features, and this graph has a matrix of 3"):
        embedder.transform(Data(torch.ones(2, 3), EDGE))
