"""Recall of later or held-out edges: `suggest_links` beside popularity and EASE (Steck, 2019)."""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae import GraphEmbedder
from aug_mae.data.datasets.raw import data_root

ENDS = ["source", "target"]
PENALTIES = (30, 100, 300, 1000)
_EASE_USERS = 10_000  # It inverts a matrix of that size.

Task = tuple[pd.DataFrame, Any, dict[str, Any], int]  # Edges with `is_test`, features, options, k.


def with_latest_as_test(edges: pd.DataFrame) -> pd.DataFrame:
    """The last fifth of each source's."""
    edges = edges.sample(frac=1, random_state=0)
    return edges.assign(is_test=edges.groupby("source")["time"].rank("first", pct=True) > 0.8)


def movielens_without_times() -> Task:
    folder = data_root(None) / "own/movielens"
    edges = pd.read_csv(folder / "ratings.csv").set_axis([*ENDS, "rating", "time"], axis=1)
    films = pd.read_csv(folder / "movies.csv").rename(columns={"movieId": "target"})
    return with_latest_as_test(edges.drop(columns="rating")), films, {}, 10


def movielens() -> Task:
    return *movielens_without_times()[:2], {"time": "time"}, 10


def amazon_ratings() -> Task:
    folder = data_root(None) / "real/amazon_ratings"
    edges = with_latest_as_test(pd.read_csv(folder / "edges.csv.gz").drop(columns="weight"))
    return edges, pd.read_csv(folder / "nodes_item.csv.gz"), {"time": "time"}, 10


def gowalla() -> Task:
    edges = pd.read_csv(data_root(None) / "real/gowalla/edges.csv.gz")
    return edges[ENDS].assign(is_test=edges["split"] == "test"), None, {}, 20


def recall(suggested: pd.DataFrame, hidden: pd.DataFrame) -> float:
    hits = hidden.merge(suggested[ENDS], on=ENDS).groupby("source").size()
    return (hits / hidden.groupby("source").size()).fillna(0).mean()


def linear_suggestions(known: pd.DataFrame, top: int, penalty: float | None) -> pd.DataFrame:
    """By EASE, in the form that inverts a matrix of users. With no penalty, by popularity."""
    (rows, users), (columns, items) = (pd.factorize(known[end]) for end in ENDS)
    x = sp.csr_array((np.ones(len(known), np.float32), (rows, columns)))
    if penalty is not None:
        solved = np.linalg.inv((x @ x.T).toarray() + penalty * np.eye(len(users), dtype="f4")) @ x
        diagonal = 1 - (x * solved).sum(0)
    best = []
    for start in range(0, len(users), 1000):
        own = x[start : start + 1000]
        scores = x.sum(0) if penalty is None else (own @ x.T).toarray() @ solved / diagonal
        best.append(np.argpartition(1e9 * own.toarray() - scores, top)[:, :top])
    return pd.DataFrame(
        {"source": users.repeat(top), "target": items[np.concatenate(best).ravel()]}
    )


def measure(name: str) -> str:
    edges, features, options, top = TASKS[name]()
    known, hidden = (
        edges[edges["is_test"] == own].drop(columns="is_test") for own in (False, True)
    )
    embedder = GraphEmbedder(bipartite=True, **options).fit(known, features=features)
    start = time.perf_counter()
    ours = recall(embedder.suggest_links(top=top), hidden)
    seconds, by_ease = time.perf_counter() - start, np.nan
    if known["source"].nunique() <= _EASE_USERS:
        inner = with_latest_as_test(known)
        train, val = inner[~inner["is_test"]], inner[inner["is_test"]]
        penalty = max(PENALTIES, key=lambda own: recall(linear_suggestions(train, top, own), val))
        by_ease = recall(linear_suggestions(known, top, penalty), hidden)
    scores = (
        recall(linear_suggestions(known, top, None), hidden),
        by_ease,
        ours,
        embedder.link_scores_["recall"],
    )
    return f"| {name} | {top} | {' | '.join(f'{own:.4f}' for own in scores)} | {seconds:.0f} s |"


TASKS = {own.__name__: own for own in (movielens, movielens_without_times, amazon_ratings, gowalla)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    print("| | k | popularity | EASE | ours | our printed recall@10 | time |")
    for task in parser.parse_args().tasks:
        print(measure(task), flush=True)
