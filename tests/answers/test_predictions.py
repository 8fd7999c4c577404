"""Predictions: the blend, its score, and what a stored one answers."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import average_precision_score

from aug_mae import AugMAEError, GraphPredictor
from aug_mae.answers.labels import fit_blend
from aug_mae.answers.links import Scorer
from aug_mae.answers.surroundings import Surroundings
from aug_mae.answers.trees import Trees
from aug_mae.features.fingerprints import id_digests
from aug_mae.graph import build_adjacency
from aug_mae.inference.predictions import Predictor
from support import community_edges, results
from support.communities import FILES, hide_labels, write_communities


@pytest.mark.parametrize("command", ["embed", "finetune"])
def test_classes_are_predicted_for_unlabelled_nodes_too(cli, command):
    hide_labels(nodes := write_communities(), "colour")
    printed = cli("embed", *FILES, "--label=y", "--run_dir=run", "--predictions=p.csv")
    assert "from 160 labels, by a linear model. Its accuracy is" in printed
    assert "Scores (%)" not in printed
    if command == "finetune":
        options = ["--trainer.max_epochs=30", "--predictions=p.csv", "--probe.baselines=false"]
        cli("finetune", "--ckpt_path=run/checkpoints/last.ckpt", *options)
    found = pd.read_csv("p.csv", index_col="id")
    chances = found.filter(like="probability_")
    assert found.columns.tolist() == ["prediction", "probability", *chances, "is_known"]
    assert chances.columns.str[12:].tolist() == sorted(nodes["colour"].unique())
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(chances.max(axis=1), found["probability"])
    assert not found["is_known"][::3].any()
    assert (found["prediction"] == nodes["colour"].replace("=red", "'=red"))[::3].mean() > 0.9
    assert found["probability"].between(0.25, 1).all()


def test_a_number_is_regressed(cli):
    hide_labels(nodes := write_communities(), "age")
    printed = cli("embed", *FILES, "--label=y", "--run_dir=run", "--predictions=p.parquet")
    assert "R² is 9" in printed
    assert results("run")["test/r2"] > 0.8
    found = pd.read_parquet("p.parquet")
    assert found.columns.tolist() == ["id", "prediction", "is_known"]
    assert (found["prediction"] - nodes["age"])[::3].abs().mean() < 6
    cli("report", "run")


def around(z, edges=None, columns=None):
    adjacency = edges and build_adjacency(*edges, len(z), undirected=True)
    columns = np.empty((len(z), 0)) if columns is None else columns
    return Surroundings(
        z.astype("f4"), columns.astype("f4"), adjacency, id_digests(np.arange(len(z)))
    )


@pytest.mark.parametrize("size", [200, 1500])
def test_random_labels_score_at_chance(size):
    """In small cliques, a node's own label would come back to it by any walk of two steps."""
    rng, nodes = np.random.default_rng(0), np.arange(size)
    edges = np.repeat(nodes, 2), np.repeat(nodes - nodes % 2, 2) + np.tile([0, 1], size)
    given = around(rng.normal(size=(size, 100)), edges, rng.normal(size=(size, 3)))
    held = fit_blend(given, rng.integers(2, size=size), 2, 0)[1]
    assert (held.reference is None) == (size == 200)
    for values in filter(lambda own: own is not None, (held.ours, held.reference)):
        assert abs(np.mean(values.argmax(1) == held.labels) - 0.5) < 1.5 / size**0.5


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_copied_trees_are_scikit_learn_s(classes):
    x = np.random.default_rng(0).normal(size=(300, 4)).astype("f4")
    y = x[:, 0] * x[:, 1] + 0.0
    if classes:
        model = HistGradientBoostingClassifier(max_iter=8).fit(
            x, y.argsort().argsort() * classes // 300
        )
    else:
        model = HistGradientBoostingRegressor(max_iter=8).fit(x, y)
    expected = model.predict_proba(x) if classes else model.predict(x)
    np.testing.assert_allclose(Trees.of(model)(x, classes), expected, atol=1e-5)


@pytest.mark.parametrize("source", ["columns", "neighbours"])
def test_trees_find_what_no_linear_model_of_the_embeddings_can(source):
    rng = np.random.default_rng(0)
    columns, edges = rng.normal(size=(1200, 2)), community_edges(1200, 40, degree=12)
    labels = (columns.prod(1) > 0 if source == "columns" else np.arange(1200) % 2).astype(int)
    blend, held = fit_blend(around(columns, edges, columns), labels, 2, 0, tested=np.arange(300))
    assert np.mean(held.ours.argmax(1) == held.labels) > 0.9
    assert blend.weights[0] < 0.3


def test_a_rare_class_is_flagged_and_the_printed_score_is_the_file_s(cli):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {"risk": rng.normal(size=1500), "part": rng.choice(["train", "test"], 1500)}
    )
    nodes["fraud"] = np.where(nodes["risk"] + rng.normal(size=1500) > 2.2, 'yes, "sure"', "no")
    nodes.to_csv("nodes.csv", index_label="id")
    pd.DataFrame(np.transpose(community_edges(1500, 5)), columns=["source", "target"]).to_csv(
        "edges.csv", index=False
    )
    printed = cli(
        "embed", *FILES, "--label=fraud", "--split=part", "--epochs=2", "--predictions=p.csv"
    )
    found, is_test, is_fraud = pd.read_csv("p.csv"), nodes["part"] == "test", nodes["fraud"] != "no"
    precision = average_precision_score(
        is_fraud[is_test], found['probability_yes, "sure"'][is_test]
    )
    assert f"precision is {precision:.1%} on {is_test.sum()} test rows. Trees without" in printed
    assert (found["prediction"] != "no")[is_test].mean() == pytest.approx(is_fraud.mean(), rel=0.5)
    assert found["is_known"].equals(~is_test)


def test_a_run_answers_for_new_nodes_with_no_labels_and_no_training(cli, monkeypatch):
    edges = pd.DataFrame(np.transpose(community_edges(900, 30)), columns=["source", "target"])
    nodes = pd.DataFrame(
        {"y": np.arange(900) % 3, "age": np.random.default_rng(0).normal(size=900)}
    )
    edges[(edges < 800).all(axis=1)].to_csv("edges.csv", index=False)
    nodes[:800].to_csv("nodes.csv", index_label="id")
    answers = ["--predictions=p.csv", "--links=l.csv"]
    cli("embed", *FILES, "--label=y", "--epochs=2", "--run_dir=run", *answers)
    first = [pd.read_csv(name) for name in ("p.csv", "l.csv")]
    last = "run/checkpoints/last.ckpt"
    assert torch.load(last, weights_only=True)["aug_mae"]["answers"]

    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--out=z.csv"]
    for fitted in (Predictor, Scorer):
        monkeypatch.delattr(fitted, "fit")
    nodes[:800].drop(columns="y").to_csv("nodes.csv", index_label="id")
    cli("embed", *files, f"--checkpoint={last}", *answers)
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), first[0], atol=0.02)
    assert (pd.read_csv("l.csv")["target"] == first[1]["target"]).mean() > 0.95

    edges.to_csv("edges.csv", index=False)
    nodes[::-1].drop(columns="y").to_csv("nodes.csv", index_label="id")
    cli("embed", *files, f"--checkpoint={last}", *answers)
    found = pd.read_csv("p.csv", index_col="id").sort_index()
    links = pd.read_csv("l.csv").query("source >= 800")
    assert found["is_known"].tolist() == [True] * 800 + [False] * 100
    assert (found["prediction"] == nodes["y"])[800:].mean() > 0.9
    assert (links["source"] % 30 == links["target"] % 30).mean() > 0.7
    in_python = GraphPredictor.load(last).predict(edges, features=nodes[["age"]])
    assert (in_python.astype(int) == found["prediction"]).mean() > 0.99


def test_a_run_with_no_predictor_asks_for_labels(cli):
    write_communities()
    cli("embed", "--edges=edges.csv", "--out=z.csv", "--epochs=1", "--run_dir=run")
    stored = ["--checkpoint=run/checkpoints/last.ckpt", "--predictions=p.csv"]
    assert "Add --label" in cli.error("embed", "--edges=edges.csv", "--out=z.csv", *stored)
    with pytest.raises(AugMAEError, match="holds no predictor"):
        GraphPredictor.load("run/checkpoints/last.ckpt")


@pytest.mark.parametrize("common", [2, 3])
@pytest.mark.parametrize("rare", [1, 2])
def test_a_class_with_one_or_two_labels_keeps_its_own_column(common, rare):
    labels = np.r_[[0] * rare, 1 + np.arange(60) % common]
    z = np.eye(common + 1)[labels] + np.random.default_rng(0).normal(0, 0.1, (len(labels), 1))
    values = fit_blend(given := around(z), labels, common + 1, 0)[0](given, labels)
    assert (values.argmax(1) == labels)[rare:].all()
    assert values[:rare, 0].min() > values[rare:, 0].max()


def test_graphs_get_predictions_and_look_alikes(cli):
    rows = [(f"g{g}", g % 2, 0 if g % 2 else i, i + 1) for g in range(24) for i in range(4 + g % 5)]
    pd.DataFrame(rows, columns=["graph", "is_star", "u", "v"]).to_csv("edges.csv", index=False)
    options = ["--graph_id=graph", "--label=is_star", "--predictions=p.csv", "--similar=s.csv"]
    cli("embed", "--edges=edges.csv", "--epochs=2", "--out=z.csv", "--top=1", *options)
    assert pd.read_csv("p.csv")["prediction"].tolist() == [0, 1] * 12
    assert pd.read_csv("s.csv")["target"][0] in ("g10", "g20")
