"""Collections in which an id names the same node in every graph."""

import logging

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from torch_geometric.data import Data

from aug_mae import AugMAEError, GraphEmbedder
from aug_mae.features.sources import shared_nodes
from aug_mae.graph import build_adjacency

DAYS, KINDS = 60, np.arange(60) % 2
FILE = ["--edges=days.csv", "--graph_id=day", "--epochs=1"]


def days(seed=0):
    """Thirty people write at random, on even days within six teams and on odd days within five."""
    rng, day = np.random.default_rng(seed), np.repeat(range(DAYS), 40)
    teams, source = 6 - KINDS[day], rng.integers(30, size=len(day))
    target = (source + teams * rng.integers(1, 5, len(day))) % 30
    ends = {name: [f"p{i}" for i in own] for name, own in (("source", source), ("target", target))}
    return pd.DataFrame(ends | {"day": day, "kind": KINDS[day]})


def embedder(**options):
    return GraphEmbedder(epochs=1, same_nodes=True, **options)


@pytest.mark.parametrize("is_directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_tables_are_those_of_a_pivot(seed, is_directed):
    rng = np.random.default_rng(seed)
    ids = np.concatenate([rng.permutation(7)[:5] for _ in range(20)])
    ends = rng.integers(5, size=(2, 200)) + 5 * rng.integers(19, size=200)  # The last has no edge.
    adjacency = build_adjacency(*ends, 100, rng.random(200), undirected=not is_directed)
    x, entries = rng.normal(size=(100, 1)), adjacency.tocoo()
    graphs = shared_nodes.NamedGraphs(ids, np.arange(0, 101, 5), adjacency, is_directed, x)
    tables = shared_nodes.SharedNodes.fit(graphs).tables(graphs)

    def assert_pivots(table, rows, columns, values):
        pivot = pd.crosstab(rows, columns, values, aggfunc="sum").reindex(range(20))
        expected = pivot.loc[:, pivot.count() > 1].fillna(0).to_numpy()
        in_order = [
            m[:, (np.sqrt(range(2, 22)) @ m).argsort()] for m in (table.toarray(), expected)
        ]
        np.testing.assert_allclose(*in_order, atol=1e-5)

    assert_pivots(tables["nodes"], np.arange(100) // 5, ids, np.ones(100))
    assert_pivots(
        tables["nodes-values"], np.arange(100) // 5, ids, ((x - x.mean()) / x.std())[:, 0]
    )
    first, second = ids[entries.row], ids[entries.col]
    once = is_directed | (first < second)
    pairs = 7 * first + second
    assert_pivots(tables["pairs"], entries.row[once] // 5, pairs[once], entries.data[once])


def test_a_stored_model_tells_new_days_apart_in_any_order_of_the_rows():
    fitted = embedder(graph_id="day")
    probe = RidgeClassifier().fit(fitted.fit_transform(days()), KINDS)
    fitted.save("model.ckpt")
    stored, later = GraphEmbedder.load("model.ckpt"), days(seed=1)
    z = stored.set_output(transform="pandas").transform(later)
    assert z.shape[1] == 128
    assert probe.score(z.to_numpy(), KINDS) == 1
    turned = later.sample(frac=1).rename(columns={"source": "target", "target": "source"})
    np.testing.assert_allclose(stored.transform(turned).loc[z.index], z, atol=1e-3)
    np.testing.assert_allclose(stored.transform(later[later["day"] == 3]), z[3:4], atol=1e-3)


@pytest.mark.parametrize("place", ["x", "edge_attr", "edge_weight"])
def test_in_pyg_s_graphs_it_counts_where_a_value_stands(place):
    ring, graphs = torch.tensor(list(nx.cycle_graph(12).edges)).T, []
    for kind in KINDS:
        values = 1 + torch.rand(12) + 2 * (torch.arange(12) == 6 * kind)
        values = values if place == "edge_weight" else values[:, None]
        graphs.append(Data(edge_index=ring, num_nodes=12, **{place: values}))
    scores = []
    for same_nodes in (False, True):
        own = GraphEmbedder(epochs=1, same_nodes=same_nodes, weight=place == "edge_weight")
        scores.append(cross_val_score(RidgeClassifier(), own.fit_transform(graphs), KINDS).mean())
    assert scores[0] < 0.8 < 0.95 < scores[1]


def test_the_command_advises_it_scores_it_and_remembers_it(cli):
    days().to_csv("days.csv", index=False)
    assert "add --same_nodes" in cli("embed", *FILE, "--out=plain.csv", "--run_dir=plain")
    assert "trained without --same_nodes" in cli.error(
        "embed",
        *FILE[:2],
        "--checkpoint=plain/checkpoints/last.ckpt",
        "--same_nodes",
        "--out=z.csv",
    )
    cli("embed", *FILE, "--same_nodes", "--label=kind", "--out=z.csv", "--run_dir=run")
    assert pd.read_json("run/results.json", typ="series")["test/reference_pairs_accuracy"] == 1
    cli("embed", "--edges=days.csv", "--checkpoint=run/checkpoints/last.ckpt", "--out=again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("z.csv"), atol=1e-4)
    assert GraphEmbedder.load("run/checkpoints/last.ckpt").same_nodes


@pytest.mark.parametrize("first_ids", [[0] * 9, range(0, 900, 100)])
def test_ids_that_only_count_the_nodes_get_no_advice(first_ids, caplog):
    graphs = [nx.path_graph(range(first, first + 3 + 2 * i)) for i, first in enumerate(first_ids)]
    with caplog.at_level(logging.INFO, "aug_mae"):
        GraphEmbedder(epochs=1).fit(graphs)
    assert "9 graphs" in caplog.text
    assert "same_nodes" not in caplog.text


def test_strangers_and_a_graph_with_no_edge_are_embedded_with_a_warning(caplog):
    fitted = embedder().fit([nx.gnm_random_graph(9, 12, seed) for seed in range(9)])
    assert np.isfinite(fitted.transform([nx.empty_graph([0, "a", "b", "c"])])).all()
    assert "knows only 25% of these nodes" in caplog.text


@pytest.mark.parametrize(
    ("graphs", "options", "message"),
    [
        (nx.path_graph(5), {}, "is for a collection"),
        ([nx.path_graph("abc"), nx.path_graph("defg")], {}, "same id in every graph"),
        ([nx.path_graph(5)] * 3, {}, "tells the graphs apart"),
        ([nx.path_graph(5), nx.star_graph(4)], {"structure": False}, "without `structure=False`"),
    ],
)
def test_it_is_refused_where_it_has_nothing_to_read(graphs, options, message):
    with pytest.raises(AugMAEError, match=message):
        embedder(**options).fit(graphs)
