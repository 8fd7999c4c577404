"""Recall@10 of a hidden fifth of the edges: `suggest_links` beside popularity and a rank-16 SVD."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from aug_mae import GraphEmbedder
from aug_mae.data.datasets.raw import data_root

ENDS = ["source", "target"]


def movielens() -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    ratings, movies = (
        pd.read_csv(data_root(None) / f"own/movielens/{n}.csv") for n in ("ratings", "movies")
    )
    return ratings[["userId", "movieId"]], movies, True


def air_routes() -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """Each pair of airports once, so that a hidden route's return flight is hidden too."""
    folder = data_root(None) / "own/air_routes"
    edges, nodes = (pd.read_csv(folder / f"air-routes-latest-{n}.csv") for n in ("edges", "nodes"))
    pairs = np.sort(edges.loc[edges["~label"] == "route", ["~from", "~to"]], axis=1)
    return (
        pd.DataFrame(np.unique(pairs, axis=0), columns=ENDS),
        nodes[nodes["~label"] == "airport"],
        False,
    )


def recalls(edges: pd.DataFrame, nodes: pd.DataFrame, is_bipartite: bool, seed: int) -> list[float]:
    def matrix(pairs: pd.DataFrame) -> np.ndarray:
        ends = pairs.iloc[:, 0], np.searchsorted(targets, pairs.iloc[:, 1])
        ends = ends if is_bipartite else (np.searchsorted(targets, ends[0]), ends[1])
        height = edges.iloc[:, 0].max() + 1 if is_bipartite else len(targets)
        return sp.coo_array((np.ones(len(pairs)), ends), (height, len(targets))).toarray()

    targets = np.sort(nodes.iloc[:, 0])
    is_hidden = np.random.default_rng(seed).random(len(edges)) < 0.2
    known, hidden = (
        m if is_bipartite else m + m.T for m in map(matrix, (edges[~is_hidden], edges[is_hidden]))
    )
    embedder = GraphEmbedder(bipartite=is_bipartite, random_state=seed)
    ours = matrix(embedder.fit(edges[~is_hidden], features=nodes).suggest_links())
    directions = randomized_svd(known, 16, random_state=0)[2]
    taken = known if is_bipartite else known + np.eye(len(known))
    found, asked = [], hidden.any(1)
    for scores in (known.sum(0), known @ directions.T @ directions, ours):
        best = (scores - 1e9 * taken).argsort(1)[asked, -10:]
        found.append(
            np.mean(np.take_along_axis(hidden[asked], best, 1).sum(1) / hidden[asked].sum(1))
        )
    return found


if __name__ == "__main__":
    print("| | popularity | SVD | ours |")
    for source in (movielens, air_routes):
        means = np.mean([recalls(*source(), seed) for seed in range(3)], axis=0)
        print(f"| {source.__name__} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)
