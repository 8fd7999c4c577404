"""Graphs whose edges fall into relations, with and without the default's description of each.

The splits and the probe are the portfolio's, at one training seed.
"""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from aug_mae.arrays import Matrix
from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.datasets.raw import data_root
from aug_mae.features.relations import Relations
from aug_mae.graph import to_matrix
from aug_mae.ingest.raw_graph import Values
from aug_mae.run.training import quieten_lightning
from aug_mae.splits import UNLABELLED
from portfolio import load
from with_and_without import compare

Case = tuple[np.ndarray, np.ndarray, Matrix | None, dict[str, np.ndarray]]  # Ends, values, x, y.


def air_routes() -> Case:
    """Routes between airports, and what each country and continent contains."""
    folder = data_root(None) / "own/air_routes"
    edges, nodes = (pd.read_csv(folder / f"air-routes-latest-{n}.csv") for n in ("edges", "nodes"))
    labels = {"runway": quarters(nodes["longest:int"]), "elevation": quarters(nodes["elev:int"])}
    is_route = (edges["~label"] == "route").to_numpy()
    return edges[["~from", "~to"]].to_numpy().T, is_route, None, labels


def movielens() -> Case:
    """Ratings of half a star to five. Films with at least five of them have labels."""
    folder = data_root(None) / "own/movielens"
    ratings, films = pd.read_csv(folder / "ratings.csv"), pd.read_csv(folder / "movies.csv")
    ends = np.stack([films["movieId"].searchsorted(ratings["movieId"]), ratings["userId"]])
    ends[1] += len(films)
    counts = np.bincount(ends.ravel())
    films = films[counts[: len(films)] >= 5].reindex(range(len(counts)))
    is_comedy = films["genres"].str.count("Comedy").fillna(UNLABELLED).to_numpy(int)
    years = films["title"].str.extract(r"\((\d{4})\)\s*$")[0].astype(float)
    return ends, ratings["rating"].to_numpy(), None, {"comedy": is_comedy, "year": quarters(years)}


def quarters(values: pd.Series) -> np.ndarray:
    return pd.qcut(values, 4, labels=False).fillna(UNLABELLED).to_numpy(int)


def factions(nodes: int = 3000) -> Case:
    """Random pairs, which are friends within one of three factions. A tenth of the signs lie."""
    rng = np.random.default_rng(1)
    faction, ends = rng.integers(3, size=nodes), rng.integers(nodes, size=(2, 8 * nodes))
    is_friendly = (faction[ends[0]] == faction[ends[1]]) ^ (rng.random(8 * nodes) < 0.1)
    return ends, np.where(is_friendly, 1, -1), None, {"": faction}


def altered(name: str, has_copies: bool, has_features: bool = True) -> Case:
    """With two copies of its edges between other nodes, or with three relations at random."""
    graph, rng = load(name).graph, np.random.default_rng(1)
    ends = graph.edge_index.numpy()
    ends = ends[:, ends[0] < ends[1]]
    values = rng.integers(3, size=ends.shape[1])
    if has_copies:
        values = np.repeat(range(3), ends.shape[1])
        ends = np.hstack([ends, *(rng.permutation(graph.num_nodes)[ends] for _ in range(2))])
    x = to_matrix(graph.given_x) if has_features and graph.given_x.shape[1] else None
    return ends, values, x, {"": graph.labels}


CASES = {
    "air routes": air_routes,
    "MovieLens": movielens,
    "signed factions": factions,
    **{f"{n}, copies": partial(altered, n, True) for n in ("cora", "photo", "lastfm")},
    **{f"{n}, at random": partial(altered, n, False) for n in ("cora", "actor", "lastfm")},
    "pubmed's edges, at random": partial(altered, "pubmed", False, False),
}


def measure(name: str) -> Iterator[list[str]]:
    ends, values, x, labels = CASES[name]()
    edge_values = Values(matrix=values[:, None].astype(np.float32))
    blended = patch.object(Relations, "fit", return_value=None)
    return compare(name, ends, labels, blended, matrix=x, edge_values=edge_values)


if __name__ == "__main__":
    quieten_lightning()
    rows = [row for name in CASES for row in measure(name)]
    print(markdown(["", "ours", "blended", "best cheap reference"], rows))
