"""A text or a matrix beside a few other columns: neither drowns the other."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge, RidgeClassifier

from aug_mae import FileDataModule, GraphEmbedder
from aug_mae.evaluation.references import node_references
from aug_mae.features.reducers import Reducer
from support import community_edges

NODES, TOPICS = 400, 4
EDGES = pd.DataFrame(np.transpose(community_edges(NODES, TOPICS)), columns=["source", "target"])
RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RNG.normal(size=(NODES, 4)), columns=list("abcd")).rename_axis("id")
COMMUNITY, TOPIC = np.arange(NODES) % TOPICS, RNG.integers(TOPICS, size=NODES)
VECTORS = RNG.normal(size=(TOPICS, 200))[TOPIC] + RNG.normal(size=(NODES, 200))


def as_text(words):
    return [" ".join(f"w{word}" for word in row) for row in words]


TEXT = as_text(RNG.integers(100, size=(NODES, 8)) + 100 * TOPIC[:, None])
SHARED = as_text(RNG.integers(30, size=(NODES, 25)) + 30 * COMMUNITY[:, None])
WIDE = {
    "text": NUMBERS.assign(description=TEXT),
    "tags": NUMBERS.assign(genres=[text.replace(" ", "|") for text in TEXT]),
    "vectors": NUMBERS.assign(vector=list(VECTORS)),
}


@pytest.mark.parametrize("form", WIDE)
def test_the_embedding_holds_both_the_topic_and_a_number(form):
    embedder = GraphEmbedder(epochs=20)
    z = embedder.fit_transform(EDGES, features=WIDE[form])
    embedder.save("model.ckpt")
    again = GraphEmbedder.load("model.ckpt").transform(EDGES, features=WIDE[form])
    np.testing.assert_allclose(again, z, atol=1e-4)

    z = z / np.linalg.norm(z.std(0))  # With a strong penalty, only what is loud gets found.
    assert RidgeClassifier(10).fit(z[:100], TOPIC[:100]).score(z[100:], TOPIC[100:]) > 0.8
    assert Ridge(10).fit(z[:100], NUMBERS["a"][:100]).score(z[100:], NUMBERS["a"][100:]) > 0.3


def loaded(nodes, **options):
    EDGES.to_csv("edges.csv", index=False)
    nodes.to_parquet("nodes.parquet")
    return FileDataModule("edges.csv", "nodes.parquet", enrich=True, **options)


def variances(data):
    """Of the model's inputs from each group."""
    x, blocks = data.graph.features, data.schema.layout.table().set_index("name")["columns"]
    return {name: x[:, blocks[f"features:{name}"]].var(0).sum() for name in data.schema.groups}


def test_a_matrix_a_text_tags_and_the_other_columns_weigh_alike():
    np.save("x.npy", VECTORS)
    found = variances(loaded(WIDE["tags"].assign(description=TEXT), features="x.npy"))
    assert set(found) == {"text", "tags", "matrix", "columns"}
    np.testing.assert_allclose(list(found.values()), found["text"], 1e-3)


def test_one_kind_s_vectors_do_not_drown_another_s_text():
    ratings = EDGES.rename(columns={"source": "user_id", "target": "book_id"})
    users = pd.DataFrame({"user_id": range(NODES), "taste": list(VECTORS)})
    books = pd.DataFrame({"book_id": range(NODES), "description": TEXT})
    embedder = GraphEmbedder(epochs=20).set_output(transform="pandas")
    z = embedder.fit_transform(ratings, features=[users, books]).loc["book"].sort_index()
    z = z.to_numpy() / np.linalg.norm(z.std())
    assert RidgeClassifier(10).fit(z[:100], TOPIC[:100]).score(z[100:], TOPIC[100:]) > 0.8


def test_words_that_neighbours_share_are_smoothed_despite_numbers_that_they_do_not():
    tables = (NUMBERS[[]].assign(description=SHARED), NUMBERS.assign(description=SHARED))
    alone, beside = (loaded(table).model_options["smoothing_share"] for table in tables)
    assert beside == alone > 0.5


@pytest.mark.parametrize(("texts", "share"), [(TEXT, 0), (SHARED, 0.75)], ids=["apart", "alike"])
def test_empty_texts_do_not_decide_whether_neighbours_are_alike(texts, share):
    nodes = NUMBERS[[]].assign(description=np.where(NUMBERS["a"] > 0.5, texts, ""))
    assert loaded(nodes).model_options["smoothing_share"] == share


@pytest.mark.parametrize("others", [{}, {"description": TEXT}], ids=["alone", "beside a text"])
def test_a_flag_makes_neighbours_alike_only_if_they_share_it(others):
    by_chance, shared = (
        loaded(pd.DataFrame({"id": range(NODES), "flag": flag, **others})).model_options
        for flag in (NUMBERS["a"] > 1.2, COMMUNITY == 0)
    )
    assert by_chance["smoothing_share"] == 0
    assert shared["smoothing_share"] == 0.75


@pytest.mark.parametrize("kinds", [1, 30])
def test_empty_rows_do_not_shape_the_others_and_stay_apart_from_them(kinds):
    filled = np.tile(np.random.default_rng(0).poisson(1.0, (kinds, 100)), (30 // kinds, 1))
    rows = np.vstack([filled, 0 * filled]).astype(np.float32)
    found = Reducer.fit(rows, 16, skips_zero_rows=True)(rows)
    assert np.linalg.norm(found[0] - found[-1]) > 0.5
    if kinds > 1:
        np.testing.assert_allclose(found[:30], Reducer.fit(rows[:30], 16)(rows[:30]), atol=1e-5)


def test_the_references_try_each_group_alone():
    graph = loaded(WIDE["vectors"].assign(topic=TOPIC), label="topic").graph
    x, rows = graph.given_x.numpy(), np.arange(NODES)
    found = dict(node_references(x, graph.adjacency, rows, graph.given_groups))
    for suffix, part in (("columns", x[:, :4]), ("matrix", x[:, 4:])):
        alone = dict(node_references(part, graph.adjacency, rows))
        np.testing.assert_allclose(found[f"hops-{suffix}"], alone["hops"], atol=1e-4)


def test_an_odd_node_s_worst_column_is_named(cli):
    nodes = pd.DataFrame({"age": COMMUNITY + NUMBERS["a"] / 10, "text": SHARED})
    nodes.loc[0, "age"], nodes.loc[4, "text"] = 6, nodes.loc[1, "text"]
    nodes.assign(topic=COMMUNITY).to_csv("nodes.csv", index_label="id")
    EDGES.to_csv("edges.csv", index=False)
    files = ["--edges=edges.csv", "--nodes=nodes.csv", "--label=topic", "--run_dir=run"]
    cli("embed", *files, "--epochs=20", "--errors", "--out=z.csv")
    assert pd.read_csv("z.csv")["worst_columns"][[0, 4]].tolist() == ["age", "text"]
    assert "reference_hops-text_accuracy" in Path("run/results.json").read_text()
