"""Floors on quality, and users' files as they really come."""

import pytest

from aug_mae import FileDataModule, GraphDataModule, NodeDataModule
from benchmarks.speed.as_files import write_files
from support import results


@pytest.mark.slow
def test_the_embedded_default_scores_about_ninety(cli):
    cli("fit", "--config=digits", "--run_dir=run")
    scores = results("run")
    assert scores["test/accuracy"] >= 0.89  # Rounding on another CPU acts like another seed.
    assert scores["val/accuracy"] > scores["val/untrained_accuracy"]


@pytest.mark.slow
def test_cora_as_a_users_files_scores_well_with_the_defaults(cli, real_data, tmp_path):
    real_data("Planetoid/Cora")
    options = write_files("cora", tmp_path)
    cli("embed", *(f"--{k}={v}" for k, v in options.items()), "--run_dir=run", "--out=z.npz")
    scores = results("run")
    assert scores["test/accuracy"] >= 0.81
    assert scores["test/accuracy"] > scores["test/untrained_accuracy"] + 0.02


@pytest.mark.parametrize(
    ("folder", "counts"),
    [
        ("Amazon/Photo", (1, 7650, 238_162, 745)),
        ("TUDataset/PROTEINS", (1113, 43_471, 162_088, 3)),
        ("TUDataset/IMDB-MULTI", (1500, 19_502, 197_806, 89)),
        ("TUDataset/REDDIT-BINARY.zip", (2000, 859_254, 1_991_016, 401)),
    ],
)
def test_benchmark_sets_have_their_published_sizes(real_data, folder, counts):
    name = real_data(folder).stem
    graph = (NodeDataModule if name == "Photo" else GraphDataModule)(name).graph
    assert (
        graph.num_graphs,
        graph.num_nodes,
        graph.adjacency.nnz,
        graph.features.shape[1],
    ) == counts


def test_facebook_pages(real_data):
    real_data("own/facebook_pages")
    data = FileDataModule(**write_files("facebook", None))
    assert (data.graph.features.shape, data.graph.adjacency.nnz) == ((22_470, 4714), 2 * 170_823)
    assert data.graph.class_names == ["company", "government", "politician", "tvshow"]
    assert data.schema.columns.names == []


def test_quakers(real_data):
    folder = real_data("own/quakers_gephi")
    data = FileDataModule(folder / "quaker-edges.csv", folder / "quaker-nodes.csv")
    assert data.graph.ids[data.graph.output_order[0]] == "George Keith"
    assert data.schema.columns.names == [
        "birthdate",
        "deathdate",
        "gender",
        "historical significance",
    ]


def test_air_routes(real_data):
    folder = real_data("own/air_routes")
    tables = (folder / f"air-routes-latest-{part}.csv" for part in ("edges", "nodes"))
    graph = FileDataModule(*tables, directed=True).graph
    assert (graph.num_nodes, graph.adjacency.nnz) == (3749, 57_645)
    graph = FileDataModule(folder / "air-routes-small-latest.graphml", directed=True).graph
    assert (graph.num_nodes, graph.adjacency.nnz) == (47, 1390)
