"""Kinds of node, edge attributes and DataFrames."""

import copy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from torch_geometric.data import Data, HeteroData

from aug_mae import AugMAE, AugMAEError, FileDataModule, GraphEmbedder, NodeDataModule
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from aug_mae.nn.layerwise import layerwise_forward
from support import EXAMPLES, awkward_data, community_graph, pyg_graph, trainer
from support.embedders import small
from support.files import dense, load

RATINGS = pd.DataFrame(
    {"userId": [1, 1, 2, 2, 3, 4], "movieId": [1, 2, 1, 3, 2, 3], "rating": [5, 1, 4, 2, 3, 5]}
)
MOVIES = pd.DataFrame({"movieId": [3, 1, 2, 9], "genres": ["A|B", "A", "B|C", "C|A"]})
USERS = pd.DataFrame({"userId": [1, 2, 3, 4], "age": [20, 35, 41, 28]})


def write(**frames):
    for name, frame in frames.items():
        frame.to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in frames]


def named_edges(graph):
    ids, _, kinds = graph.examples()
    pairs = zip(*sp.triu(graph.adjacency).nonzero(), strict=True)
    return {frozenset(f"{kinds[node]} {ids[node]}" for node in pair) for pair in pairs}


@pytest.mark.parametrize(
    ("tables", "options"),
    [
        ({}, {"bipartite": True}),
        ({"movies": MOVIES}, {"bipartite": True}),
        ({"movies": MOVIES, "users": USERS}, {}),
        ({"films": MOVIES, "users": USERS.rename(columns={"userId": "id"})}, {"bipartite": True}),
    ],
)
def test_user_1_is_not_film_1(tables, options):
    edges, *nodes = write(ratings=RATINGS, **tables)
    graph = FileDataModule(edges, nodes, **options).graph
    assert named_edges(graph) == {
        frozenset((f"user {u}", f"movie {m}")) for u, m, _ in RATINGS.values
    }
    assert graph.num_nodes == 7 + bool(tables)


def test_each_kind_has_columns_of_its_own():
    nodes = "id,kind,size\na,town,100\nb,town,300\nc,lake,1\nd,lake,3\n"
    graph = load("from,to\na,c\nb,d\n", nodes, type="kind")
    assert graph.examples().kinds.tolist() == ["town", "town", "lake", "lake"]
    lake, town = np.sign(dense(graph.features)[:, :2]).T
    assert (town.tolist(), lake.tolist()) == ([-1, 1, 0, 0], [0, 0, -1, 1])


def test_kinds_reach_the_output_and_a_checkpoint_remembers_them(cli):
    files = "--edges", *write(ratings=RATINGS), "--nodes", *write(movies=MOVIES)
    options = "--bipartite", "--edge_features=rating", "--epochs=2", "--dim=4", "--run_dir=run"
    cli("embed", *files, *options, "--out=z.csv")
    z = pd.read_csv("z.csv")
    assert z[["type", "id"]].values.tolist() == [
        *(["user", i] for i in (1, 2, 3, 4)),
        *(["movie", i] for i in (3, 1, 2, 9)),
    ]
    cli("embed", *files, "--checkpoint=run/checkpoints/last.ckpt", "--out=again.csv")
    for _ in range(2):  # The second time replaces the first's file.
        cli("predict", "--ckpt_path=run/checkpoints/last.ckpt")
    for other in ("again.csv", "run/embeddings.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(other), z)
    loaded = GraphEmbedder.load("run/checkpoints/last.ckpt")
    np.testing.assert_allclose(loaded.transform(RATINGS, features=MOVIES), z.iloc[:, 2:], atol=1e-6)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"a": MOVIES.add_prefix("x"), "b": USERS.add_prefix("y")}, {}, "share ids"),
        ({"n": pd.DataFrame({"id": [7, 8]})}, {"bipartite": True}, "Cannot tell which end"),
        ({"movies": MOVIES}, {"type": "kind"}, "no column 'kind'"),
        ({}, {"type": "kind"}, "Add `nodes`"),
        ({}, {"edge_features": ["ratng"]}, "Did you mean rating"),
        ({"movies": MOVIES}, {"text": ["plot"]}, "no column 'plot'"),
    ],
)
def test_a_wrong_column_or_kind_is_named(tables, options, message):
    edges, *nodes = write(ratings=RATINGS, **tables)
    with pytest.raises(AugMAEError, match=message):
        FileDataModule(edges, nodes, **options).load()


@pytest.mark.parametrize("columns", [["kind", "id"], ["id", "kind"]])
def test_a_column_of_kinds_counts_wherever_it_stands_in_several_tables(columns):
    tables = [
        pd.DataFrame({"kind": ["cat", "dog"], "id": ids})[columns] for ids in ([1, 2], [3, 4])
    ]
    edges = pd.DataFrame({"source": [1, 2, 3], "target": [2, 3, 4]})
    assert small(type="kind").fit(edges, features=tables).types_.tolist() == ["cat", "dog"] * 2


def test_two_tables_for_one_kind_do_not_lose_the_second_s_columns(cli):
    for folder, ids in (("people", [1, 2]), ("places", [3, 4])):
        Path(folder).mkdir()
        pd.DataFrame({"id": ids, "size": [0.5, 2]}).to_csv(f"{folder}/nodes.csv", index=False)
    Path("edges.csv").write_text("source,target\n1,3\n2,4\n")
    tables = "--nodes=people/nodes.csv", "--nodes=places/nodes.csv"
    refusal = cli.error("embed", "--edges=edges.csv", *tables, "--out=z.csv")
    assert "places/nodes.csv have columns for one kind" in refusal


@pytest.mark.parametrize("role", [{"type": "y"}, {"weight": "y"}, {"edge_features": ["y"]}])
def test_a_label_is_not_let_in_by_another_role(role):
    edges, nodes = "source,target,y,g\n1,2,1,a\n3,4,2,b\n", None
    if "type" in role:
        nodes = "id,y\n1,a\n2,b\n3,a\n4,b\n"
    with pytest.raises(AugMAEError, match="which the model would also read"):
        load(edges, nodes, label="y", graph_id=None if nodes else "g", **role)


def test_hetero_data_gives_each_node_a_row_under_its_type():
    data = HeteroData()
    data["user"].num_nodes, data["film"].x = 3, torch.randn(4, 5)
    data["user", "likes", "film"].edge_index = torch.tensor([[0, 1], [0, 3]])
    data["user", "hates", "film"].edge_index = torch.tensor([[2, 0], [1, 2]])
    embedder = small().set_output(transform="pandas")
    z = embedder.fit_transform(data)
    assert z.index.tolist() == [("user", i) for i in range(3)] + [("film", i) for i in range(4)]
    swapped = copy.deepcopy(data)
    for one, other in (("likes", "hates"), ("hates", "likes")):
        swapped[one].edge_index = data[other].edge_index
    assert not np.allclose(embedder.transform(swapped), z, atol=1e-3)
    data["likes"].edge_index = torch.tensor([[3], [0]])
    with pytest.raises(AugMAEError, match="names nodes that its types do not have"):
        small().fit(data)


def rated():
    data = HeteroData({kind: {"num_nodes": 3} for kind in ("user", "film")})
    data["user", "follows", "user"].edge_index = torch.tensor([[0], [1]])
    data["user", "rates", "film"].edge_index = torch.tensor([[0, 1, 2], [2, 1, 1]])
    data["rates"].stars = torch.tensor([5, 1, 3])
    return data


def test_a_hetero_data_s_named_attributes_are_read_where_a_relation_has_them():
    raw = from_object(rated(), None, Roles(edge_features=["stars"]), Reading())
    np.testing.assert_array_equal(raw.edge_values.attributes.read(0), [np.nan, 5, 1, 3])
    with pytest.raises(AugMAEError, match="No relation of the graph has 'time'"):
        small(edge_features="time").fit(rated())

    embedder, changed = small(edge_features="stars"), rated()
    changed["rates"].stars = torch.tensor([1, 5, 3])
    z = embedder.fit_transform(rated())
    np.testing.assert_allclose(embedder.transform(rated()), z, atol=1e-5)
    assert not np.allclose(embedder.transform(changed), z, atol=1e-3)
    with pytest.raises(AugMAEError, match="No relation of the HeteroData has star"):
        small(weight="star").fit(rated())


@pytest.mark.parametrize("name", ["source", "graph_id", "id", "text", "type"])
def test_an_option_for_tables_is_not_ignored_in_silence(name):
    with pytest.raises(AugMAEError, match=f"`{name}` is about a DataFrame's columns"):
        small(**{name: "stars"}).fit(rated())


def test_a_model_of_a_table_embeds_other_objects_with_no_warning(caplog):
    edges = pd.DataFrame({"a": [0, 1, 0, 1, 2], "b": [1, 2, 1, 2, 3], "day": [1, 1, 2, 2, 2]})
    embedder = small(source="a", target="b", graph_id="day").fit(edges)
    caplog.clear()
    assert len(embedder.transform([nx.path_graph(3), nx.path_graph(4)])) == 2
    assert "WARNING" not in caplog.text
    with pytest.raises(AugMAEError, match="Give one DataFrame of edges"):
        embedder.transform([edges, edges])


# Edge attributes


def ring(bonds):
    ends = torch.tensor([[*range(6)], [*range(1, 6), 0]])
    kinds = torch.eye(2)[bonds].repeat(2, 1)
    return Data(torch.ones(6, 1), torch.cat([ends, ends.flip(0)], 1), kinds)


def test_benzene_is_not_cyclohexane():
    z = small().fit_transform([ring([0] * 6), ring([0, 1] * 3), ring([1, 0] * 3)])
    np.testing.assert_allclose(z[1], z[2], atol=1e-5)
    assert np.abs(z[0] - z[1]).max() > 0.01


def test_repeated_and_reversed_rows_share_the_mean_of_their_attributes():
    graph = load("from,to,kind\na,b,x\nb,a,y\nb,c,y\nc,c,x\n", edge_features=["kind"])
    found = {
        tuple(e): a
        for e, a in zip(graph.edge_index.T.tolist(), graph.edge_attr.tolist(), strict=True)
    }
    assert found == {(0, 1): [0.5, 0.5], (1, 0): [0.5, 0.5], (1, 2): [0, 1], (2, 1): [0, 1]}


@pytest.mark.parametrize("encoder", ["gat", "gcn", "gin", "hops"])
def test_every_route_through_an_encoder_reads_the_attributes_alike(encoder):
    data = awkward_data()
    data.edge_attr = torch.randn(data.num_edges, 3, dtype=torch.float64)
    model = AugMAE(40, encoder=encoder, hidden_dim=8, edge_dim=3).double().eval()
    inputs = data.x, data.edge_index, None, data.edge_attr
    z = model.embed(data)
    in_blocks = layerwise_forward(model.encoder, *inputs[:3], 50, edge_attr=data.edge_attr)
    torch.testing.assert_close(in_blocks, z)
    torch.testing.assert_close(torch.export.export(model.encoder, inputs).module()(*inputs), z)
    with pytest.raises(AugMAEError, match="reads 3 attributes of each edge"):
        model.encoder(data.x, data.edge_index)


def test_a_layer_follows_its_formula():
    data = awkward_data()
    attributes = torch.randn(data.num_edges, 3, dtype=torch.float64)
    encoder = AugMAE(40, encoder="hops", hidden_dim=12, num_layers=1, edge_dim=3).encoder
    own, hop = encoder.double().eval().layers
    h = own.finish(data.x @ own.weight + own.bias)
    (sources, targets), reading = data.edge_index, hop.edge_reader
    messages = (1 + attributes @ reading.gate)[:, None] * (h @ hop.weight)[sources]
    messages = messages + reading.summary(attributes)
    means = [messages[(targets == n) & (sources != n)].mean(0).nan_to_num() for n in range(30)]
    expected = torch.cat([h, hop.finish(torch.stack(means) + hop.bias)], 1)
    torch.testing.assert_close(encoder(data.x, data.edge_index, None, attributes), expected)


def test_attributes_that_a_model_ignores_get_a_warning(caplog):
    data = pyg_graph()
    data.edge_attr = torch.randn(data.num_edges, 2)
    trainer(1).fit(AugMAE(16, hidden_dim=8), datamodule=NodeDataModule(dataset=data))
    assert "ignores edge_attr. Set `edge_dim`" in caplog.text


# DataFrames

EDGES, NODES = (pd.read_csv(EXAMPLES / name) for name in ("edges.csv", "nodes.csv"))


def test_frames_give_what_their_files_give(cli):
    files = ["--edges", EXAMPLES / "edges.csv", "--nodes", EXAMPLES / "nodes.csv"]
    options = ["--dim=8", "--epochs=2", "--ignore=workshop", "--edge_features=hours"]
    cli("embed", *files, *options, "--out=z.csv")
    expected = pd.read_csv("z.csv", index_col=0)
    embedder = small(ignore="workshop", edge_features=["hours"]).set_output(transform="pandas")
    for edges, nodes in (
        (EDGES, NODES),
        (EDGES[::-1], NODES.sample(frac=1, random_state=0).set_index("tool")),
        (pl.read_csv(EXAMPLES / "edges.csv"), pl.read_csv(EXAMPLES / "nodes.csv")),
    ):
        z = clone(embedder).fit_transform(edges, features=nodes)
        pd.testing.assert_frame_equal(z.loc[expected.index], expected, check_dtype=False, atol=1e-5)
    assert embedder.fit(EDGES, features=NODES).get_feature_names_out().tolist() == list(expected)
    with pytest.raises(AugMAEError, match="as features="):
        embedder.fit(EDGES, NODES)


@pytest.mark.parametrize("kind", ["scipy", "networkx", "edges"])
def test_a_frame_s_rows_go_to_the_nodes_that_its_index_names(kind):
    source = community_graph(features=4)
    graph = {
        "scipy": source.adjacency,
        "networkx": nx.from_scipy_sparse_array(source.adjacency),
        "edges": pd.DataFrame(source.edge_index.T),
    }[kind]
    frame, embedder = pd.DataFrame(source.features), small().set_output(transform="pandas")
    z = embedder.fit_transform(graph, features=frame)
    assert z.index.tolist() == list(range(120))
    shuffled = embedder.transform(graph, features=frame.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled.sort_index(), z)


def test_seeds_of_numpy_or_none():
    def embedded(seed):
        return small(random_state=seed, epochs=1).fit_transform(EDGES)

    np.testing.assert_array_equal(embedded(np.int64(3)), embedded(3))
    for make in (np.random.RandomState, np.random.default_rng):
        np.testing.assert_array_equal(embedded(make(3)), embedded(make(3)))
    assert not np.array_equal(embedded(None), embedded(None))
    small(random_state=np.random.RandomState(0), epochs=1).fit(EDGES).save("model.ckpt")
    assert Path("model.ckpt").exists()
    assert GraphEmbedder.load("model.ckpt").transform(EDGES).shape[1] == 8
