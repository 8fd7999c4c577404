"""Labels that a `groupby` over the rows of the edges would give, in logs of events.

The splits and the probe are the portfolio's, at one training seed.
"""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.datasets.raw import data_root
from aug_mae.features.sources.activity import Activity
from aug_mae.graph import to_matrix
from aug_mae.ingest.raw_graph import Values
from aug_mae.run.training import quieten_lightning
from portfolio import load
from relations import movielens
from with_and_without import compare

NOISE = 0.3


def measure(
    name: str, ends: np.ndarray, values: pd.DataFrame, labels: dict, **more: object
) -> Iterator[list[str]]:
    without = patch.object(Activity, "fit", return_value=None)
    edge_values = Values(matrix=values.to_numpy(np.float32))
    return compare(name, ends, labels, without, edge_values=edge_values, **more)


def planted(name: str) -> Iterator[list[str]]:
    """Each of the graph's edges comes several times, with a random amount and time."""
    graph, rng = load(name).graph, np.random.default_rng(1)
    ends, zeal = graph.edge_index.numpy(), rng.lognormal(0, 0.7, graph.num_nodes)
    ends = ends[:, ends[0] < ends[1]]
    ends = np.repeat(ends, 1 + rng.poisson(zeal[ends].prod(0)), axis=1)
    values = pd.DataFrame(rng.normal(size=(ends.shape[1], 2)), columns=["amount", "time"])
    own = pd.concat([values, values]).groupby(ends.ravel())
    found = {"how many": own.size(), "the largest": own["amount"].max()}
    labels = {"real label": graph.labels}
    for label, value in (found | {"the last": own["time"].max()}).items():
        ranks = value.rank(pct=True)
        noisy = ranks / ranks.std() + rng.normal(0, NOISE, len(ranks))
        labels[label] = pd.qcut(noisy, 3, labels=False).to_numpy()
    x = to_matrix(graph.given_x) if graph.given_x.shape[1] else None
    return measure(name, ends, values, labels, matrix=x)


if __name__ == "__main__":
    quieten_lightning()
    ends, _, _, labels = movielens()
    ratings = pd.read_csv(data_root(None) / "own/movielens/ratings.csv")
    rows = [*measure("MovieLens", ends, ratings[["rating", "timestamp"]], labels)]
    rows += [*planted("lastfm"), *planted("cora")]
    print(markdown(["", "ours", "without", "best cheap reference"], rows))
