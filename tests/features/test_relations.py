"""Where the edges fall into relations, the default also describes each of them by itself."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from aug_mae import AugMAEError, GraphEmbedder
from aug_mae.evaluation.references import relation_references
from aug_mae.features.anchors import Anchors
from aug_mae.features.encoding import encode
from aug_mae.features.sources import spectral
from aug_mae.graph import build_adjacency
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from aug_mae.options import EncodingOptions

NODES, ENDS = 300, ["source", "target"]


def random_edges(values, seed=0, count=3000, shares=None):
    rng = np.random.default_rng(seed)
    edges = pd.DataFrame(rng.integers(NODES, size=(count, 2)), columns=ENDS)
    edges = edges.assign(tie=rng.choice(values, count, p=shares), hours=rng.integers(1, 9, count))
    return edges.query("source != target")


def node_table(**columns):
    return pd.DataFrame({"id": range(NODES), **columns})


def relations_of(graph, directed=False, weight=None, columns=("tie",), **options):
    is_frame = isinstance(graph, pd.DataFrame)
    roles = Roles(weight=weight, edge_features=columns if is_frame else ())
    nodes = node_table(age=np.arange(NODES) % 17) if is_frame else None
    raw = from_object(graph, nodes, roles, Reading())
    labelled = type(raw)(**vars(raw) | {"labels": np.arange(raw.num_nodes) % 2})
    encoded, _ = encode(labelled, None, EncodingOptions(directed=directed, **options), enrich=True)
    place = np.argsort(raw.ids.astype(int)) if is_frame else np.arange(raw.num_nodes)
    return [own[place][:, place].toarray() for own in encoded.get("given_relations", [])]


def dense(edges, directed=False):
    matrix = np.zeros((NODES, NODES), bool)
    matrix[edges["target"], edges["source"]] = True
    return matrix if directed else matrix | matrix.T


def assert_same_sets(found, expected):
    found, expected = (sorted((own != 0).tobytes() for own in each) for each in (found, expected))
    assert found == expected


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("values", [["a", "b", "c"], [0, 1, 2], [3, 70, 71], ["yes", "maybe"]])
def test_each_value_is_a_relation_and_a_pair_may_be_in_several(values, directed):
    edges = random_edges(values)
    assert edges.groupby(ENDS)["tie"].nunique().max() > 1
    expected = [dense(own, directed) for _, own in edges.groupby("tie")]
    assert_same_sets(relations_of(edges, directed), expected)


@pytest.mark.parametrize("values", [[-1, 1], [0, 1], [True, False]])
def test_a_sign_or_a_flag_makes_two(values):
    edges = random_edges(values).query("source < target").drop_duplicates(ENDS)
    assert_same_sets(relations_of(edges), [dense(own) for _, own in edges.groupby("tie")])


def test_a_rating_with_many_values_is_high_or_low():
    edges = random_edges(np.arange(1, 11) / 2)
    is_high = edges["tie"] > edges["tie"].mean()
    high = dense(edges[is_high])
    assert_same_sets(relations_of(edges), [high, dense(edges[~is_high]) & ~high])


def test_the_rarer_of_many_relations_count_as_one_in_any_order_of_the_rows():
    edges = random_edges(list("abcdefg"), shares=[0.02, 0.3, 0.03, 0.2, 0.25, 0.15, 0.05])
    common = [dense(edges[edges["tie"] == value]) for value in "bdef"]
    for rows in (edges, edges.sort_values("tie")):
        assert_same_sets(relations_of(rows), [*common, dense(edges) & ~np.any(common, axis=0)])


def test_a_category_comes_before_a_number_and_its_relations_are_named(caplog):
    caplog.set_level("INFO", "aug_mae")
    edges = random_edges(["a", "b"])
    found = relations_of(edges, columns=("hours", "tie"))
    assert "apart: 1. 'tie' is 'a'; 2. 'tie' is 'b'." in caplog.text
    assert_same_sets(found[:1], [dense(edges.query("tie == 'a'"))])
    assert_same_sets(found, [dense(own) for _, own in edges.groupby("tie")])


def test_each_relation_has_its_own_weights():
    edges = random_edges(["a", "b"])
    found = relations_of(edges, directed=True, weight="hours")
    totals = edges.groupby("tie")["hours"].sum() / edges["hours"].median()
    np.testing.assert_allclose(sorted(own.sum() for own in found), sorted(totals), rtol=1e-5)


@pytest.mark.parametrize(
    ("values", "options"),
    [(np.linspace(0, 1, 500), {}), (["a", "b"], {"structure": False}), (["a"], {})],
)
def test_there_are_none_from_a_measurement_or_without_structure(values, options):
    assert relations_of(random_edges(values), **options) == []


@pytest.mark.parametrize("directed", [False, True])
def test_a_hetero_data_s_reversed_relations_count_once(directed):
    data = HeteroData({kind: {"num_nodes": 100} for kind in ("author", "paper", "topic")})
    data["author", "writes", "paper"].edge_index = torch.randint(100, (2, 300))
    data["paper", "covers", "topic"].edge_index = torch.randint(100, (2, 500))
    once = relations_of(data)
    assert len(once) == 2
    twice = relations_of(ToUndirected()(data), directed)
    assert_same_sets([own | own.T for own in twice], once)


def explained(z, values):
    z = StandardScaler().fit_transform(z)
    return Ridge(30).fit(z[:220], values[:220]).score(z[220:], values[220:])


def mean_ages(edges, nodes, ways):
    pairs = [edges.rename(columns=dict(zip(ENDS, way, strict=True))) for way in ways]
    pairs = pd.concat(pairs).drop_duplicates([*ENDS, "tie"]).join(nodes, on="source")
    means = pairs.groupby(["target", "tie"])["age"].mean().unstack()
    return means.reindex(range(NODES)).fillna(nodes["age"].mean())


@pytest.mark.parametrize("directed", [False, True])
def test_the_embedding_holds_each_relation_s_mean_and_so_does_a_stored_model_s(directed):
    edges = random_edges(["a", "b", "c"])
    nodes = node_table(age=np.random.default_rng(1).normal(size=NODES))
    embedder = GraphEmbedder(epochs=3, directed=directed, edge_features=["tie"])
    z = embedder.fit_transform(edges, features=nodes)
    embedder.save("model.ckpt")
    again = GraphEmbedder.load("model.ckpt").transform(edges[::-1], features=nodes)
    np.testing.assert_allclose(again, z, atol=1e-3)
    both = [ENDS, ENDS[::-1]]
    for ways in [[way] for way in both] if directed else [both]:
        for _, values in mean_ages(edges, nodes, ways).items():
            assert explained(z, values) > 0.6


def factions():
    """Who is linked to whom says nothing. Only the signs tell the three factions."""
    edges, faction = random_edges([1], count=4000), np.arange(NODES) % 3
    edges["tie"] = np.where(faction[edges["source"]] == faction[edges["target"]], 1, -1)
    return edges, faction


def test_a_probe_of_signed_factions_holds_on_a_grown_graph():
    edges, faction = factions()
    early, is_old = edges[(edges[ENDS] < 260).all(axis=1)], np.arange(NODES) < 260
    embedder = GraphEmbedder(epochs=3, edge_features=["tie"])
    z = embedder.fit_transform(early, features=node_table()[is_old])
    probe = LogisticRegression().fit(z, faction[is_old])
    grown = embedder.transform(edges, features=node_table())
    assert probe.score(grown[~is_old], faction[~is_old]) > 0.9


@pytest.mark.parametrize("change", ["lacks a relation", "has a new one", "is another graph"])
def test_a_stored_model_embeds_a_graph_that(change):
    edges = random_edges(["a", "b", "c"])
    nodes = node_table(age=np.random.default_rng(1).normal(size=NODES))
    embedder = GraphEmbedder(epochs=1, edge_features=["tie"]).fit(edges, features=nodes)
    later = {
        "lacks a relation": edges.query("tie != 'c'"),
        "has a new one": edges.assign(tie=edges["tie"].mask(edges.index % 9 == 0, "d")),
        "is another graph": random_edges(["a", "b", "c"], seed=5),
    }[change]
    z = embedder.set_params(structure=False).transform(later, features=nodes)
    assert explained(z, mean_ages(later, nodes, [ENDS, ENDS[::-1]])["a"]) > 0.6


def test_positions_that_no_anchor_has_stay_as_they_are():
    adjacency = build_adjacency(*random_edges([1])[ENDS].to_numpy().T, NODES, undirected=True)
    found, keys = spectral.embedding(adjacency, 24), np.arange(NODES)
    np.testing.assert_allclose(Anchors(keys[:5], found[:5]).aligned(found, keys), found, atol=1e-4)


def test_the_references_hold_each_relation_s_mean():
    edges, nodes = random_edges(["a", "b"]), node_table(age=np.arange(NODES) % 17.0)
    relations = [
        build_adjacency(*own[ENDS].to_numpy().T, NODES, undirected=True)
        for _, own in edges.groupby("tie")
    ]
    found = dict(relation_references(nodes[["age"]].to_numpy("f4"), relations, np.arange(NODES)))
    expected = np.column_stack([nodes["age"], mean_ages(edges, nodes, [ENDS, ENDS[::-1]])])
    expected = (expected - nodes["age"].mean()) / nodes["age"].std(ddof=0)
    np.testing.assert_allclose(found["hops-relations"], expected, atol=1e-5)
    np.testing.assert_allclose(found["hops-relation2"][:, 1], expected[:, 2], atol=1e-5)


def test_a_label_is_set_beside_the_best_relation_s_reference(cli):
    edges, faction = factions()
    edges.to_csv("edges.csv", index=False)
    node_table(faction=faction).to_csv("nodes.csv", index=False)
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--edge_features=tie", "--label=faction"]
    said = cli("embed", *files, "--epochs=1", "--run_dir=run", "--out=z.csv")
    assert "Relations, each described apart: 1. low 'tie'; 2. high 'tie'." in said
    results = json.loads(Path("run/results.json").read_text())
    assert results["test/reference_spectral_accuracy"] < 0.5
    assert results["test/reference_accuracy"] > 0.9


@pytest.mark.parametrize("name", ["relation", "edge_type", "relType", "rel_id"])
@pytest.mark.parametrize("as_given", [int, str, float])
def test_many_numbered_relations_are_those_of_their_names(name, as_given):
    edges = random_edges(range(8), shares=np.arange(1, 9) / 36)
    numbered = edges.assign(**{name: edges["tie"].map(as_given)})
    named = relations_of(edges.assign(tie=edges["tie"].map("abcdefgh".__getitem__)))
    assert len(named) == 5
    assert_same_sets(relations_of(numbered, columns=[name]), named)


def as_data(edges, **more):
    ends, kinds = (torch.tensor(edges[names].to_numpy().T) for names in (ENDS, "tie"))
    return Data(edge_index=ends, edge_type=kinds, num_nodes=NODES, **more)


def test_a_data_s_edge_type_is_read_if_it_is_named(caplog):
    edges, faction = factions()
    data = as_data(edges, edge_attr=torch.rand(len(edges), 2))
    embedder = GraphEmbedder(epochs=1, edge_features=["edge_type", "edge_attr"])
    z = embedder.fit_transform(data)
    assert LogisticRegression().fit(z[:200], faction[:200]).score(z[200:], faction[200:]) > 0.9
    assert embedder.model_.hparams["edge_dim"] == 3
    assert len(embedder.suggest_links(0, top=2)) == 2
    with pytest.raises(AugMAEError, match="no 'hours' for each edge"):
        GraphEmbedder(edge_features=["hours"]).fit(data)
    assert "is not read" not in caplog.text
    assert GraphEmbedder(epochs=1).fit(data).model_.hparams["edge_dim"] == 2
    assert "edge_type is not read" in caplog.text


def test_a_collection_s_graphs_differ_by_their_edge_type_alone():
    edges = random_edges([0], count=200)
    graphs = [as_data(edges.assign(tie=kind)) for kind in (0, 1, 2, 0)]
    z = GraphEmbedder(epochs=1, edge_features="edge_type").fit_transform(graphs)
    assert [np.allclose(z[0], row, atol=1e-4) for row in z] == [True, False, False, True]
