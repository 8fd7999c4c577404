"""Predictions, look-alikes, links and odd nodes."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.utils.extmath import randomized_svd

from aug_mae import AugMAEError, GraphEmbedder
from aug_mae.answers import search
from aug_mae.answers.labels import predict_labels
from support import EXAMPLES, results
from support.communities import FILES, hide_labels, write_communities
from support.embedders import small


@pytest.mark.parametrize("command", ["embed", "finetune"])
def test_classes_are_predicted_for_unlabelled_nodes_too(cli, command):
    hide_labels(nodes := write_communities(), "colour")
    printed = cli("embed", *FILES, "--label=y", "--run_dir=run", "--predictions=p.csv")
    assert "from 160 labels. 5-fold cross-validated: accuracy" in printed
    if command == "finetune":
        options = ["--trainer.max_epochs=30", "--predictions=p.csv", "--probe.baselines=false"]
        cli("finetune", "--ckpt_path=run/checkpoints/last.ckpt", *options)
    found = pd.read_csv("p.csv", index_col="id")
    assert found.columns.tolist() == ["prediction", "probability"]
    assert (found["prediction"] == nodes["colour"].replace("=red", "'=red"))[::3].mean() > 0.9
    assert found["probability"].between(0.25, 1).all()


def test_a_number_is_regressed_and_two_classes_get_roc_auc(cli):
    hide_labels(nodes := write_communities(), "age")
    printed = cli("embed", *FILES, "--label=y", "--run_dir=run", "--predictions=p.parquet")
    assert "R² 0.9" in printed
    assert results("run")["test/r2"] > 0.8
    found = pd.read_parquet("p.parquet")
    assert found.columns.tolist() == ["id", "prediction"]
    assert (found["prediction"] - nodes["age"])[::3].abs().mean() < 6
    cli("report", "run")
    hide_labels(nodes, "is_even")
    assert "ROC-AUC" in cli("embed", *FILES, "--label=y", "--predictions=p.csv", "--epochs=1")


def test_the_cross_validated_score_is_at_chance_on_noise():
    rng = np.random.default_rng(0)
    values, summary = predict_labels(rng.normal(size=(200, 150)), np.arange(200) % 2, 0)
    assert np.mean(values.argmax(1) == np.arange(200) % 2) > 0.7
    assert 40 < float(summary.split("accuracy ")[1][:4]) < 60


@pytest.mark.parametrize("common", [2, 3])
@pytest.mark.parametrize("rare", [1, 2])
def test_a_class_with_one_or_two_labels_keeps_its_own_column(common, rare):
    labels = np.r_[[0] * rare, 1 + np.arange(60) % common]
    z = np.eye(common + 1)[labels] + np.random.default_rng(0).normal(0, 0.1, (len(labels), 1))
    values = predict_labels(z, labels, 0).values
    assert (values.argmax(1) == labels)[rare:].all()
    assert values[:rare, 0].min() > values[rare:, 0].max()


def test_graphs_get_predictions_and_look_alikes(cli):
    rows = [(f"g{g}", g % 2, 0 if g % 2 else i, i + 1) for g in range(24) for i in range(4 + g % 5)]
    pd.DataFrame(rows, columns=["graph", "is_star", "u", "v"]).to_csv("edges.csv", index=False)
    options = ["--graph_id=graph", "--label=is_star", "--predictions=p.csv", "--similar=s.csv"]
    cli("embed", "--edges=edges.csv", "--epochs=2", "--out=z.csv", "--top=1", *options)
    assert pd.read_csv("p.csv")["prediction"].tolist() == [0, 1] * 12
    assert pd.read_csv("s.csv")["target"][0] in ("g10", "g20")


def test_look_alikes_are_the_largest_cosines(cli):
    cli("embed", "--edges", EXAMPLES / "edges.csv", "--epochs=2", "--out=z.csv", "--similar=s.csv")
    z, found = pd.read_csv("z.csv", index_col=0), pd.read_csv("s.csv")
    assert found.columns.tolist() == ["source", "target", "rank", "score"]
    cosines = pd.DataFrame(cosine_similarity(z) - 9 * np.eye(len(z)), z.index, z.index)
    for source, own in found.groupby("source"):
        assert own["rank"].tolist() == list(range(1, 11))
        np.testing.assert_allclose(own["score"], cosines[source].nlargest(10), atol=1e-5)
        np.testing.assert_allclose(own["score"], cosines[source][own["target"]], atol=1e-5)


def test_the_index_finds_nearly_what_the_exact_search_does(monkeypatch):
    rng = np.random.default_rng(0)
    z = (rng.normal(size=(2000, 12)) @ rng.normal(size=(12, 100))).astype(np.float32)
    exact = search.similar(z, np.arange(2000), None, 10)[0]
    monkeypatch.setattr(search, "EXACT_PAIRS", 0)
    found = search.similar(z, np.arange(2000), None, 10)[0]
    assert (found[:, :, None] == exact[:, None]).any(2).mean() > 0.95


def tastes():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(90), 8)
    films = rng.integers(20, size=len(users)) * 3 + users % 3
    return pd.DataFrame({"userId": users, "movieId": films}).drop_duplicates()


def test_links_go_to_unseen_films_of_a_user_s_taste(cli):
    (ratings := tastes()).to_csv("edges.csv", index=False)
    options = ["--bipartite", "--links=l.csv", "--similar=s.csv", "--top=5", "--epochs=2"]
    assert "by popularity" in cli("embed", "--edges=edges.csv", "--out=z.csv", *options)
    links, alike = pd.read_csv("l.csv"), pd.read_csv("s.csv")
    assert links.groupby("source").size().to_dict() == dict.fromkeys(range(90), 5)
    assert set(zip(links["source_type"], links["target_type"], strict=True)) == {("user", "movie")}
    assert links.merge(ratings, left_on=["source", "target"], right_on=list(ratings)).empty
    assert (links["source"] % 3 == links["target"] % 3).mean() > 0.95
    assert (alike["source_type"] == alike["target_type"]).all()

    embedder = GraphEmbedder(epochs=2, bipartite=True).fit(ratings)
    found = embedder.suggest_links([7, 3], top=5)
    assert found["target"].tolist() == links.set_index("source").loc[[7, 3], "target"].tolist()
    assert embedder.link_scores_["recall"] > 2 * embedder.link_scores_["popularity_recall"]
    assert pickle.loads(pickle.dumps(embedder)).suggest_links([7, 3], top=5).equals(found)
    assert embedder.similar(("movie", 1), top=3)["target_type"].tolist() == ["movie"] * 3
    with pytest.raises(AugMAEError, match="no id 900"):
        embedder.similar([900])
    embedder.save("model.ckpt")
    with pytest.raises(AugMAEError, match="holds no graph"):
        GraphEmbedder.load("model.ckpt").similar(1)
    assert GraphEmbedder.load("model.ckpt").similar(1, graph=ratings).equals(embedder.similar(1))


@pytest.mark.parametrize("edges", [[(0, 1)], [(0, 1), (1, 2)], [(0, 1), (1, 2), (2, 0), (3, 3)]])
@pytest.mark.parametrize("bipartite", [False, True])
def test_a_tiny_graph_gets_every_missing_link_and_no_other(edges, bipartite):
    embedder = small(bipartite=bipartite, epochs=1).fit(pd.DataFrame(edges))
    found = set(embedder.suggest_links()[["source", "target"]].itertuples(index=False))
    sources, targets = map(set, zip(*edges, strict=True))
    if not bipartite:
        sources = targets = sources | targets
        edges = edges + [(b, a) for a, b in edges] + [(a, a) for a in sources]
    assert found == {(a, b) for a in sources for b in targets} - set(edges)


def test_links_beat_an_svd_on_movielens(real_data):
    ratings = pd.read_csv(real_data("own/movielens/ratings.csv"))[["userId", "movieId"]]
    hidden = ratings.sample(frac=0.2, random_state=0)
    known = ratings.drop(hidden.index)

    def recall(suggested):
        hits = hidden.merge(suggested).groupby("userId").size()
        return (hits / hidden.groupby("userId").size()).fillna(0).mean()

    films, columns = np.unique(known["movieId"], return_inverse=True)
    matrix = sp.csr_array((np.ones(len(known)), (known["userId"], columns)))
    directions = randomized_svd(matrix, 16, random_state=0)[2]
    best = (matrix @ directions.T @ directions - 1e9 * matrix).argsort(1)[:, -10:]
    by_svd = pd.DataFrame(
        {"userId": np.arange(len(best)).repeat(10), "movieId": films[best.ravel()]}
    )
    ours = GraphEmbedder(bipartite=True, epochs=1).fit(known).suggest_links()
    assert (
        recall(ours[["source", "target"]].set_axis(list(ratings), axis=1)) > recall(by_svd) + 0.02
    )


def test_planted_anomalies_rank_first_with_their_columns_and_lone_nodes_do_not(cli):
    nodes = write_communities()[["height", "shade", "noise", "colour"]]
    nodes.loc[[0, 4], "height"], nodes.loc[[1, 5], "colour"] = 4.0, "blue"
    lone = nodes.iloc[20:40].set_axis(range(300, 320))
    lone.loc[300, "height"] = 9.0
    pd.concat([nodes, lone]).to_csv("nodes.csv", index_label="id")
    cli("embed", "--edges=edges.csv", "--nodes=nodes.csv", "--errors", "--out=z.csv")
    found = pd.read_csv("z.csv", index_col=0)
    ranks = found["reconstruction_error"].rank(ascending=False)
    assert ranks[[0, 4, 1, 5, 300]].max() <= 15
    assert 80 < ranks[lone.index].median() < 180
    worst = found["worst_columns"].str.split("; ").str[0]
    assert worst[[0, 4, 1, 5, 300]].tolist() == ["height", "height", "colour", "colour", "height"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--predictions=p.csv"], "Add --label"),
        (["--links=z.csv"], "would replace"),
        (["--similar=edges.csv"], "would replace the --edges file"),
        (["--similar=s.npz"], "must end in .csv or .parquet"),
        (["--links=l.csv", "--top=0"], "--top must be"),
        (["--links=l.csv", "--graph_id=g"], "nodes of one graph"),
        (["--edge_features=stars"], "no column 'stars', which --edge_features names"),
    ],
)
def test_a_wrong_flag_is_refused_before_training(cli, options, message):
    tastes().to_csv("edges.csv", index=False)
    assert message in cli.error("embed", "--edges=edges.csv", "--out=z.csv", *options)
    assert [path.name for path in Path().iterdir()] == ["edges.csv"]
