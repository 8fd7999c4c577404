"""The neighbours' means of a table's columns, and groups that link to other groups."""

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
from aug_mae.graph import build_adjacency
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading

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


def planted(directed):
    """The edges, and the groups that they show."""
    first, second = np.random.default_rng(2).integers(4, size=(2, NODES))
    if directed:
        return edges_from(first, second), [first, second]
    return edges_from(first ^ 1, first), [first]


@pytest.mark.parametrize("directed", [False, True])
def test_a_cheap_reference_sees_such_groups_too(directed):
    edges, groups = planted(directed)
    found = dict(node_references(None, adjacency_of(edges, not directed), np.arange(NODES)))
    for group in groups:
        assert cross_val_score(LogisticRegression(), found["singular"], group).mean() > 0.95
