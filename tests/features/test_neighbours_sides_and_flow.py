"""What the layers and the positions would miss: neighbours' columns, sides and directions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score

from aug_mae import GraphEmbedder
from aug_mae.evaluation.references import node_references
from aug_mae.features.encoding import encode
from aug_mae.features.fitting import fit_default
from aug_mae.features.inputs import Inputs
from aug_mae.features.sources import sides
from aug_mae.graph import build_adjacency
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from aug_mae.options import EncodingOptions

NODES, ENDS = 900, ["source", "target"]
IDS = pd.DataFrame({"id": range(NODES)})
KEYS = np.random.default_rng(0).integers(2**62, size=NODES)


def edges_from(sending, receiving, seed=0):
    """Four in five lead to a node whose group in `receiving` is the source's in `sending`."""
    rng = np.random.default_rng(seed)
    sources, strays = rng.integers(NODES, size=(2, 8 * NODES))
    members = {group: np.flatnonzero(receiving == group) for group in np.unique(receiving)}
    targets = [rng.choice(members[group]) for group in sending[sources]]
    targets = np.where(rng.random(len(sources)) < 0.8, targets, strays)
    return pd.DataFrame({"source": sources, "target": targets}).query("source != target")


def random_edges(seed=0):
    return edges_from(np.zeros(NODES), np.zeros(NODES), seed)


def adjacency_of(edges, undirected=True):
    return build_adjacency(*edges[ENDS].to_numpy().T, NODES, undirected=undirected)


def mean_around(edges, values):
    pairs = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    return pairs.drop_duplicates().join(values, on="source").groupby("target")[values.name].mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_means_are_those_of_a_groupby(seed):
    edges, x = random_edges(seed), np.random.default_rng(seed).normal(size=(NODES, 3)).astype("f4")
    adjacency = adjacency_of(edges)
    layout, found = fit_default(Inputs(x, adjacency, keys=KEYS))
    found = found[:, layout.table().set_index("name")["columns"]["neighbour_means"]]
    for column, values in enumerate(x.T):
        expected = mean_around(edges, pd.Series(values, name="age"))
        assert np.corrcoef(found[:, column], expected)[0, 1] > 0.99999


@pytest.mark.parametrize("categories", [0, 150])
def test_the_embedding_holds_a_column_s_mean_that_predicts_nothing_of_the_node(categories):
    edges, rng = random_edges(), np.random.default_rng(1)
    nodes = pd.DataFrame(rng.normal(size=(NODES, 8)), columns=list("abcdefgh"))
    if categories:
        nodes["town"] = [f"town {i}" for i in rng.integers(categories, size=NODES)]
    embedder = GraphEmbedder(epochs=2)
    z = embedder.fit_transform(edges, features=nodes)
    assert cross_val_score(Ridge(), z, mean_around(edges, nodes["c"])).mean() > 0.95
    embedder.save("model.ckpt")
    again = GraphEmbedder.load("model.ckpt").transform(edges, features=nodes)
    np.testing.assert_allclose(again, z, atol=1e-4)


def test_a_table_s_own_columns_get_means_and_words_and_principal_components_none():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(NODES, 100)) / np.arange(1, 101) ** 0.4
    text = [" ".join(f"w{word}" for word in row) for row in rng.integers(99, size=(NODES, 9))]
    tables = [IDS.assign(description=text), pd.DataFrame(PCA(30).fit_transform(wide))]
    tables += [IDS.assign(description=text, a=wide[:, 0], b=wide[:, 1])]
    widths = []
    for table in tables:
        raw = from_object(random_edges(), table.rename(columns=str), Roles(), Reading())
        layout = encode(raw, None, enrich=True)[1].layout
        widths.append(sum(block.width for block in layout.named("neighbour_means")))
    assert widths == [0, 0, 2]


@pytest.mark.parametrize("seed", range(3))
def test_sides_are_clear_only_where_edges_run_between_groups(seed):
    group = np.arange(NODES) % 4
    for sending, is_clear in ((group ^ 1, True), (group, False)):
        rows = sides.relaxed_max_cut(adjacency_of(edges_from(sending, group, seed)), KEYS)
        assert sides.are_clear(rows) == is_clear
    assert not sides.are_clear(sides.relaxed_max_cut(adjacency_of(random_edges(seed)), KEYS))


def planted(directed):
    """The edges, and the groups that they show."""
    first, second = np.random.default_rng(2).integers(4, size=(2, NODES))
    if directed:
        return edges_from(first, second), [first, second]
    return edges_from(first ^ 1, first), [first]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("has_features", [False, True])
def test_a_probe_of_groups_that_link_to_others_holds_on_a_grown_graph(directed, has_features):
    (edges, groups), is_old = planted(directed), np.arange(NODES) < 800
    nodes = IDS.assign(age=np.random.default_rng(3).normal(size=NODES)) if has_features else IDS
    early, embedder = edges[(edges < 800).all(axis=1)], GraphEmbedder(epochs=2, directed=directed)
    z = embedder.fit_transform(early, features=nodes[is_old])
    embedder.save("model.ckpt")
    stored = GraphEmbedder.load("model.ckpt")
    np.testing.assert_allclose(stored.transform(early, features=nodes[is_old]), z, atol=1e-3)
    grown = stored.transform(edges, features=nodes)
    for group in groups:
        probe = LogisticRegression(max_iter=500).fit(z, group[is_old])
        assert probe.score(grown[~is_old], group[~is_old]) > 0.85


def test_another_graph_s_nodes_get_no_place_as_a_source_or_on_a_side():
    (edges, _), nodes = planted(False), IDS.assign(age=np.arange(NODES) % 17)
    embedder = GraphEmbedder(epochs=1, directed=True).fit(edges, features=nodes)
    embedder.set_params(structure=False)
    placed = (embedder.transform(own, features=nodes)[:, -40:] for own in (edges, random_edges(9)))
    assert [own.any(0).sum() for own in placed] == [40, 0]


@pytest.mark.parametrize("directed", [False, True])
def test_a_cheap_reference_sees_such_groups_too(directed):
    edges, groups = planted(directed)
    found = dict(node_references(None, adjacency_of(edges, not directed), np.arange(NODES)))
    for group in groups:
        assert cross_val_score(LogisticRegression(), found["singular"], group).mean() > 0.95


def with_amounts(spread):
    """Four communities, whose edges' amounts say nothing about them."""
    group = np.arange(NODES) % 4
    edges = edges_from(group, group).query("source < target").drop_duplicates()
    return edges.assign(amount=np.random.default_rng(4).lognormal(5, spread, len(edges))), group


@pytest.mark.parametrize(
    ("spread", "options", "is_damped"),
    [
        (3, {}, True),
        (0.5, {}, False),
        (3, {"options": EncodingOptions(structure=False)}, False),
        (3, {"enrich": False}, False),
    ],
)
def test_the_default_takes_the_logarithm_of_weights_with_a_long_tail(spread, options, is_damped):
    edges, nodes = with_amounts(spread)[0], IDS.assign(age=np.arange(NODES) % 17)
    raw = from_object(edges, nodes, Roles(weight="amount"), Reading())
    graph, _ = encode(raw, None, **{"enrich": True} | options)
    expected = np.sort(edges["amount"] / edges["amount"].median())
    expected = np.log2(1 + expected) if is_damped else expected
    np.testing.assert_allclose(np.sort(graph.edge_weight)[::2], expected, rtol=1e-5)


def test_huge_amounts_hide_neither_the_communities_nor_a_node_s_total(cli):
    edges, group = with_amounts(3)
    total = np.log(edges.melt("amount").groupby("value")["amount"].sum().reindex(range(NODES)))
    edges.to_csv("edges.csv", index=False)
    IDS.assign(total=total).to_csv("nodes.csv", index=False)
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--weight=amount"]
    said = cli("embed", *files, "--label=total", "--epochs=2", "--run_dir=run", "--out=z.csv")
    assert "The best cheap reference is 'totals'" in said
    z = pd.read_csv("z.csv", index_col=0)
    assert cross_val_score(LogisticRegression(), z, group).mean() > 0.85
    assert cross_val_score(Ridge(), z[total.notna()], total.dropna()).mean() > 0.9
    cli("embed", *files, "--checkpoint=run/checkpoints/last.ckpt", "--out=again.csv")
    np.testing.assert_allclose(pd.read_csv("again.csv", index_col=0), z, atol=1e-4)
