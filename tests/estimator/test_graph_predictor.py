"""`GraphPredictor`, and whose each label in `y` is."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from aug_mae import AugMAEError, GraphEmbedder, GraphPredictor
from support import community_edges

IDS = np.random.default_rng(0).permutation(150)
EDGES = pd.DataFrame(np.transpose(community_edges(150, 3)), columns=["source", "target"])
NODES = pd.DataFrame({"id": IDS, "age": np.random.default_rng(1).normal(size=150)})
KNOWN = pd.Series(np.where(np.arange(150) % 2, 10 * (np.arange(150) % 3), np.nan))
GRAPH = nx.from_pandas_edgelist(EDGES)

WAYS = {
    "a column of the table": (EDGES, KNOWN[IDS].reset_index(drop=True), NODES),
    "a list along the table": (EDGES, [None if np.isnan(v) else v for v in KNOWN[IDS]], NODES),
    "a Series by id": (EDGES, KNOWN.dropna()[::-1], NODES),
    "a dict": (EDGES, KNOWN.dropna().to_dict(), None),
    "an array by number": (EDGES, KNOWN.to_numpy(), None),
    "an array in the graph's order": (GRAPH, KNOWN[list(GRAPH)].to_numpy(), None),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_label_finds_its_node(way):
    graph, y, features = WAYS[way]
    predictor = GraphPredictor(epochs=1).fit(graph, y, features=features)
    assert predictor.classes_.tolist() == [0, 10, 20]
    assert np.mean(predictor.predict() == 10 * (predictor.ids_ % 3)) > 0.7


def test_a_stored_one_predicts_the_same_and_is_an_embedder_too():
    y = KNOWN.map({0: "a", 10: "b", 20: "c"})
    predictor = clone(GraphPredictor(epochs=1, dim=8)).fit(EDGES, y).set_output(transform="pandas")
    chances = predictor.predict_proba(EDGES)
    assert chances.idxmax(axis=1).tolist() == predictor.predict(EDGES).tolist()
    assert predictor.scores_["accuracy"] > 0.8 > predictor.scores_["guess_accuracy"]
    predictor.save("model.ckpt")
    np.testing.assert_allclose(
        GraphPredictor.load("model.ckpt").predict_proba(EDGES), chances, atol=1e-3
    )
    assert GraphEmbedder.load("model.ckpt").transform(EDGES).shape == (150, 8)


def test_numbers_are_regressed_and_a_column_that_is_the_label_is_no_feature():
    nodes = NODES.assign(pay=(KNOWN + np.random.default_rng(2).normal(size=150))[IDS].to_numpy())
    predictor = GraphPredictor(epochs=1).fit(EDGES, nodes["pay"], features=nodes)
    found = predictor.predict(EDGES, features=NODES)
    assert np.abs(found - 10 * (IDS % 3)).mean() < 3
    with pytest.raises(AugMAEError, match="no probabilities"):
        predictor.predict_proba()


@pytest.mark.parametrize(
    ("edges", "y", "message"),
    [
        (EDGES, None, "one column of labels"),
        (EDGES, KNOWN[:100].to_numpy(), "not clear whose"),
        (EDGES + 1000, KNOWN.to_numpy(), "not clear whose"),
        (EDGES, KNOWN.fillna(-1), "may mark what is unknown"),
    ],
)
def test_labels_that_are_unclear_are_refused(edges, y, message):
    with pytest.raises(AugMAEError, match=message):
        GraphPredictor().fit(edges, y)
