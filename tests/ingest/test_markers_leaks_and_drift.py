"""Markers, leaks and changed data give the right predictions and scores, or a clear stop."""

import shlex
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.preprocessing import StandardScaler
from torch_geometric.data import Data

from aug_mae import AugMAEError, FileDataModule, GraphEmbedder
from aug_mae.evaluation.metrics import Metric, Outputs
from aug_mae.summary import verdict
from support import INPUTS, results

GROUPS, RANDOM = "two-groups-edges.csv", "random-edges.csv"


@pytest.fixture(autouse=True)
def inputs(isolated):
    shutil.copytree(INPUTS, ".", dirs_exist_ok=True)


def command(edges, words, predicts=True):
    options = ["--epochs=5", "--out=z.csv", *["--predictions=p.csv"] * predicts]
    return ["embed", f"--edges={edges}", *options, "--nodes", *shlex.split(words)]


def predicted(cli, edges, words):
    cli(*command(edges, words))
    return pd.read_csv("p.csv", keep_default_na=False)


def test_train_and_test_tables_are_one_kind(cli):
    found = predicted(cli, RANDOM, "train.csv --nodes test.csv --label class")
    assert "type" not in found
    truth = pd.read_csv("test.csv")["colour"].map({"red": "no", "blue": "yes"})
    assert found["prediction"][140:].tolist() == truth.tolist()


@pytest.mark.parametrize(
    ("name", "label", "marker", "clean"),
    [
        ("label-minus-one", "class", "-1", "label-empty"),
        ("label-minus-999", "age", "-999", "label-number-empty"),
    ],
)
def test_a_marker_among_the_labels_is_asked_about_and_then_blank(cli, name, label, marker, clean):
    words = f"{name}.csv --label {label}"
    assert f"add --missing {marker}." in cli.error(*command(GROUPS, words))
    found = predicted(cli, GROUPS, f"{words} --missing {marker}")
    pd.testing.assert_frame_equal(found, predicted(cli, GROUPS, f"{clean}.csv --label {label}"))


def test_a_word_among_numbered_labels_is_no_label(cli):
    found = predicted(cli, GROUPS, "label-unknown.csv --label class")
    pd.testing.assert_frame_equal(found, predicted(cli, GROUPS, "label-empty.csv --label class"))


@pytest.mark.parametrize(
    ("name", "label", "classes"),
    [
        ("label-none", "severity", ["Mild", "None", "Severe"]),
        ("plus-minus", "sign", ["+", "-", "0"]),
    ],
)
def test_a_class_that_looks_like_a_marker_is_never_dropped(cli, name, label, classes):
    message = cli.error(*command(GROUPS, f"{name}.csv --label {label}"))
    assert message.endswith("If they are values, add --missing.")
    assert (
        FileDataModule(GROUPS, f"{name}.csv", label=label, missing=[]).graph.class_names == classes
    )
    assert "in 3 classes" in cli(*command(GROUPS, f"{name}.csv --label {label} --missing"))


def test_one_message_names_every_marker_so_that_its_advice_settles_all(cli):
    nodes = pd.read_csv("weight-m999.csv")
    nodes["class"] = nodes["class"].map({0: "low", 1: "high"}).mask(nodes["id"] < 20, "unknown")
    nodes.loc[21, "class"] = "?"
    nodes.to_csv("nodes.csv", index=False)
    assert "--missing unknown -999 '?'." in cli.error(*command(RANDOM, "nodes.csv --label class"))
    with pytest.raises(AugMAEError, match=r"`missing=\['-999'\]`"):
        GraphEmbedder(ignore=["class"]).fit(pd.read_csv(RANDOM), features=nodes)


@pytest.mark.parametrize("as_pyg", [False, True])
def test_a_marker_among_features_counts_as_a_blank_also_in_a_stored_model(as_pyg):
    edges, nodes = pd.read_csv(RANDOM), pd.read_csv("weight-m999.csv").drop(columns="class")
    graph = Data(edge_index=torch.tensor(edges.to_numpy().T), num_nodes=200) if as_pyg else edges
    embedder = GraphEmbedder(epochs=1, missing=-999)
    z = embedder.fit_transform(graph, features=nodes)
    clean = GraphEmbedder(epochs=1)
    np.testing.assert_array_equal(
        z, clean.fit_transform(graph, features=nodes.replace(-999, np.nan))
    )
    embedder.save("model.ckpt")
    again = GraphEmbedder.load("model.ckpt").transform(graph, features=nodes)
    np.testing.assert_allclose(again, z, atol=1e-5)
    with pytest.raises(AugMAEError, match="'-999' in column 'weight'"):
        clean.transform(graph, features=nodes)


def test_a_column_in_one_unit_is_a_number_and_stays_in_that_unit(cli):
    nodes = pd.read_csv("weight-kg.csv")
    found = predicted(cli, RANDOM, "weight-kg.csv --label class --run_dir run")
    assert np.mean(found["prediction"] == nodes["class"]) > 0.97
    nodes["weight"] = nodes["weight"].str.replace("kg", "lb")
    nodes.to_csv("pounds.csv", index=False)
    again = ["embed", "--checkpoint=run/checkpoints/last.ckpt", f"--edges={RANDOM}", "--out=z.csv"]
    assert "trained on 'kg'" in cli.error(*again, "--nodes=pounds.csv")
    nodes.loc[:50, "weight"] = pd.read_csv("weight-kg.csv")["weight"]
    nodes.to_csv("both.csv", index=False)
    assert "differ in their unit" in cli.error(*command(RANDOM, "both.csv --label class"))


def test_the_user_says_which_columns_are_categories_and_which_numbers(cli):
    words = [
        "embed",
        "--edges=ring-edges.csv",
        "--nodes=coded-groups.csv",
        "--epochs=1",
        "--out=z.csv",
    ]
    assert "'cluster', 'dept', 'line' are codes, and no amounts, name them in --cat" in cli(*words)
    printed = cli(*words, "--categories", "dept", "line", "cluster")
    assert "Categories, one-hot: 'cluster'" in printed
    assert "Numbers, scaled: 'height'." in printed
    nodes = pd.read_csv("coded-groups.csv").rename(columns={"dept": "dept_id"})
    nodes.to_csv("nodes.csv", index=False)
    data = FileDataModule("ring-edges.csv", "nodes.csv", numbers=["dept_id"])
    data.load()
    assert "dept_id" in data.schema.columns.numbers
    assert "Did you mean dept?" in cli.error(*words, "--categories", "dep")


def test_values_that_fill_many_rows_among_rare_ones_are_categories():
    data = FileDataModule("ring-edges.csv", "short-phrases.csv")
    data.load()
    common = ["harbour clerk", "river pilot", "rope maker", "ship cook"]
    assert data.schema.columns.categories == {"known for": common}


def test_the_test_rows_labels_change_no_prediction(cli):
    first, second = (
        predicted(cli, GROUPS, f"split-{name}.csv --label class --split split") for name in "ab"
    )
    pd.testing.assert_frame_equal(first, second)


def test_a_column_that_is_the_label_again_is_named(cli):
    message = cli.error(*command(RANDOM, "label-twin.csv --label coin"))
    assert "'coin_code' is the label 'coin' again" in message
    assert "--ignore coin_code" in message
    assert len(predicted(cli, RANDOM, "label-twin.csv --label coin --ignore coin_code")) == 200


@pytest.mark.parametrize("form", ["series", "shuffled", "list", "codes"])
def test_the_estimator_leaves_out_a_column_that_equals_y(form):
    edges, nodes = pd.read_csv(RANDOM), pd.read_csv("coin.csv")
    y = {
        "series": nodes["coin"],
        "shuffled": nodes["coin"].sample(frac=1, random_state=0),
        "list": nodes["coin"].tolist(),
        "codes": pd.factorize(nodes["coin"])[0],
    }[form]
    embedder = GraphEmbedder(epochs=1)
    z = embedder.fit_transform(edges, y, features=nodes)
    without = GraphEmbedder(epochs=1, ignore=["coin"]).fit_transform(edges, features=nodes)
    np.testing.assert_array_equal(z, without)
    np.testing.assert_allclose(embedder.transform(edges, features=nodes), z, atol=1e-5)


def test_a_matrix_s_column_that_equals_y_is_refused():
    x = pd.read_csv("label-twin.csv")[["a", "coin_code"]]
    graph = Data(edge_index=torch.tensor(pd.read_csv(RANDOM).to_numpy().T), num_nodes=200)
    with pytest.raises(AugMAEError, match="Column 1 of the features equals `y`"):
        GraphEmbedder(epochs=1).fit(graph, x["coin_code"], features=x.to_numpy())
    z = GraphEmbedder(epochs=1).fit_transform(graph, x["coin_code"], features=x)
    np.testing.assert_array_equal(
        z, GraphEmbedder(epochs=1).fit_transform(graph, features=x[["a"]])
    )


def test_kinds_with_no_label_get_no_prediction(cli):
    pd.read_csv(GROUPS).set_axis(["user", "id"], axis=1).to_csv("edges.csv", index=False)
    words = "label-empty.csv --label class --bipartite --run_dir run"
    assert set(predicted(cli, "edges.csv", words)["type"]) == {"target"}
    tuning = ["--ckpt_path=run/checkpoints/last.ckpt", "--trainer.max_epochs=1", "--run_dir=tuned"]
    cli("finetune", *tuning)
    cli("predict", "--ckpt_path=tuned/checkpoints/last.ckpt", "--predictions=p.csv")
    assert set(pd.read_csv("p.csv")["type"]) == {"target"}


@pytest.mark.parametrize("seed", range(3))
def test_coin_flips_show_no_difference(cli, seed):
    printed = cli(*command(RANDOM, f"coin.csv --label coin --seed {seed}", predicts=False))
    assert "no clear difference" in printed
    assert "on 60 test rows (95% interval" in printed


def test_a_rare_class_is_judged_by_average_precision(cli):
    nodes = pd.read_csv("coin.csv").assign(coin=lambda own: np.where(own["a"] > 1.2, "fraud", "ok"))
    nodes.to_csv("nodes.csv", index=False)
    printed = cli(*command(RANDOM, "nodes.csv --label coin --run_dir run", predicts=False))
    assert "ours less its avg. precision" in printed
    assert results("run")["test/average_precision"] > 0.6


def test_the_margin_is_a_paired_t_interval_and_one_row():
    rng, labels = np.random.default_rng(0), np.ones(40, int)
    first, second = (
        Outputs(own, own) for own in (rng.random((2, 40)) < [[0.9], [0.6]]).astype(int)
    )
    interval = stats.ttest_rel(first.predicted, second.predicted).confidence_interval()
    expected = (interval.high - interval.low) / 2 + 1 / 40
    assert Metric("accuracy").margin(labels, first, second) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("lead", "outcome"), [(0.11, "no clear"), (0.5, "These embeddings lead"), (-0.5, "It beats")]
)
def test_the_verdict_follows_the_interval(lead, outcome):
    scores = {"test/lead_accuracy": lead, "test/margin_accuracy": 0.37, "test/rows": 9}
    scores["test/skill_accuracy"] = 0.1
    assert outcome in verdict(scores | {"val/reference_hops_accuracy": 0.5})[0]


def test_a_stored_model_refuses_changed_columns_and_another_graph(cli):
    cli(*command(RANDOM, "colours.csv --label class --run_dir run"))
    again = ["embed", "--checkpoint=run/checkpoints/last.ckpt", "--out=new.csv"]
    nodes = pd.read_csv("colours.csv")
    changes = {
        "has 'r', 'b', where the model knows 'blue', 'red'": pd.read_csv("colours-recoded.csv"),
        "has 'rouge'": nodes.replace("red", "rouge"),
        "'colour' of nodes.csv is empty": nodes.assign(colour=""),
        "'x' of nodes.csv is empty": nodes.assign(x=""),
        "Check their unit": nodes.assign(x=nodes["x"] + 50),
    }
    for cause, changed in changes.items():
        changed.to_csv("nodes.csv", index=False)
        assert cause in cli.error(*again, f"--edges={RANDOM}", "--nodes=nodes.csv")
    other = [*again, f"--edges={GROUPS}", "--nodes=colours.csv"]
    assert "--no-structure" in cli.error(*other)
    assert not Path("new.csv").exists()

    cli(*other, "--no-structure")
    cli(*again, f"--edges={RANDOM}", "--nodes=nodes.csv", "--numbers=x")
    cli(*again, f"--edges={RANDOM}", "--nodes=colours-recoded.csv", "--ignore=colour")


@pytest.mark.parametrize(
    "graph", [nx.cycle_graph(40), nx.karate_club_graph(), nx.star_graph(30), nx.grid_2d_graph(6, 7)]
)
def test_a_column_is_constant_or_varies_by_more_than_rounding(graph):
    embedder = GraphEmbedder(epochs=2)
    z = embedder.fit_transform(graph)
    spread = np.ptp(z, axis=0)
    assert ((spread == 0) | (spread > 1e-6)).all()
    scaler = StandardScaler().fit(z)
    assert np.abs(scaler.transform(embedder.transform(graph)) - scaler.transform(z)).max() < 0.1


@pytest.mark.parametrize("spelling", ["-9.99E+02", "\u2212999", "(999.0)"])
def test_a_marker_is_known_by_its_value(spelling):
    text = Path("weight-m999.csv").read_text().replace("-999.0", spelling)
    Path("nodes.csv").write_text(text, "utf-8")
    with pytest.raises(AugMAEError, match="'-999' in column 'weight'"):
        FileDataModule(RANDOM, "nodes.csv").load()
    found, plain = (
        FileDataModule(RANDOM, name, missing=[-999]).graph.x
        for name in ("nodes.csv", "weight-m999.csv")
    )
    assert found.to_dense().equal(plain.to_dense())


def test_an_id_that_looks_missing_is_asked_about():
    with pytest.raises(AugMAEError, match=r"'NULL' .* add `missing=\[\]`"):
        FileDataModule("null-ids.csv").load()
    assert "NULL" in FileDataModule("null-ids.csv", missing=[]).graph.ids
