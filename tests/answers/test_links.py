"""Suggested links."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from aug_mae import AugMAEError, GraphEmbedder
from aug_mae.answers import walks
from aug_mae.answers.link_graph import LinkGraph
from aug_mae.graph import build_adjacency
from support import INPUTS
from support.embedders import small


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


@pytest.mark.slow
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


@pytest.mark.parametrize("is_exact", [True, False])
def test_nodes_with_no_edge_get_and_become_suggestions_by_their_columns(cli, monkeypatch, is_exact):
    monkeypatch.setattr(walks, "_EXACT_NODES", 10**6 * is_exact)
    files = [
        f"--{flag}={INPUTS}/cold-{name}.csv"
        for flag, name in (("edges", "edges"), ("nodes", "users"), ("nodes", "items"))
    ]
    cli("embed", *files, "--bipartite", "--links=l.csv", "--top=5", "--out=z.csv")
    links = pd.read_csv("l.csv")
    users, items = (links[end].str[1:].astype(int) for end in ("source", "target"))
    for group in (users < 400, users >= 400, items >= 200):
        assert group.any()
        assert (users % 4 == items % 4)[group].mean() >= 0.8


def test_the_exact_walks_are_products_of_the_normalised_adjacency():
    adjacency = build_adjacency(
        *np.random.default_rng(0).integers(30, size=(2, 200)), 30, undirected=True
    )
    dense = adjacency.toarray().astype(float)
    step = dense / np.sqrt(np.outer(dense.sum(1), dense.sum(1)))
    for is_exact in (True, False):
        found = walks.Walks(LinkGraph.of(adjacency, np.zeros(30, int)), np.arange(30), is_exact)(
            np.arange(9)
        )
        for own, expected in zip(found, (dense @ step, dense @ step @ step), strict=True):
            np.testing.assert_allclose(sp.csr_array(own).toarray(), expected[:9], atol=1e-5)


def test_links_come_from_either_side_and_from_given_candidates():
    embedder = GraphEmbedder(epochs=1, bipartite=True).fit(ratings := tastes())
    fans = embedder.suggest_links([("movie", 4), ("movie", 5)], top=5)
    assert set(fans["target_type"]) == {"user"}
    assert (fans["source"] % 3 == fans["target"] % 3).mean() > 0.8

    in_stock = [*range(0, 12), 59]
    found = embedder.suggest_links(7, top=20, candidates=in_stock)
    assert set(found["target"]) == set(in_stock) - set(ratings.query("userId == 7")["movieId"])
    assert found["target"][0] % 3 == 7 % 3
    assert found["score"].sum() == pytest.approx(1, abs=1e-4)
    with pytest.raises(AugMAEError, match="no node that these ids could link to"):
        embedder.suggest_links(7, candidates=[("user", 3)])


def drifting():
    """Each user goes through the films in their order, from a start of their own."""
    rng = np.random.default_rng(0)
    users, steps = np.divmod(np.arange(150 * 15), 15)
    films = (rng.integers(100, size=150)[users] + steps) % 100
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(steps * 20, "D")
    return pd.DataFrame({"userId": users, "movieId": films, "when": dates}).sample(
        frac=1, random_state=0
    )


@pytest.mark.parametrize(
    "spell",
    [lambda when: when, lambda when: when.dt.strftime("%d/%m/%Y"), lambda when: when.astype(int)],
)
def test_with_times_the_latest_edges_are_hidden_and_count_most(spell):
    ratings = drifting()
    last = ratings.sort_values("when").groupby("userId")["movieId"].last()
    embedder = GraphEmbedder(epochs=1, bipartite=True, time="when").fit(
        ratings.assign(when=spell(ratings["when"]))
    )
    found = embedder.suggest_links(top=1).set_index("source")["target"]
    assert ((found - last) % 100 <= 3).mean() > 0.9
    graph = embedder._links.graph
    hidden = graph.to_hide(0, np.random.default_rng(0))[graph.side(0)]
    assert set((graph.ages[graph.side(0)] * hidden).data) == {1, 2, 3}


def test_a_stored_scorer_that_goes_by_time_needs_it_and_unclear_dates_are_refused(cli):
    (ratings := drifting()).to_csv("edges.csv", index=False)
    command = ["embed", "--edges=edges.csv", "--out=z.csv", "--links=l.csv"]
    assert "the latest 20%" in cli(*command, "--time=when", "--epochs=1", "--run_dir=run")
    cli(*command, stored := "--checkpoint=run/checkpoints/last.ckpt")
    ratings.drop(columns="when").to_csv("edges.csv", index=False)
    assert "--time" in cli.error(*command, stored)
    ratings.assign(when=np.resize(["01/02/2024", "02/01/2024"], len(ratings))).to_csv(
        "edges.csv", index=False
    )
    assert "cannot be told apart" in cli.error(*command, "--time=when")
    assert "--time is for --links" in cli.error(*command[:3], "--time=when")
