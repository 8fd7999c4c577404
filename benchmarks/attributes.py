"""Edges with many categories, or with a continuous value that says who goes with whom.

The splits and the probe are the portfolio's, at one training seed.
"""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.datasets.raw import data_root
from aug_mae.ingest.raw_graph import Values
from aug_mae.run.training import quieten_lightning
from relations import air_routes, altered
from with_and_without import compare

Case = tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]  # Ends, values and labels.


def distances() -> Case:
    ends, is_route, _, labels = air_routes()
    edges = pd.read_csv(data_root(None) / "own/air_routes/air-routes-latest-edges.csv")
    return ends[:, is_route], edges.loc[is_route, ["dist:int"]].to_numpy(), labels


def knowledge(nodes: int = 5000, kinds: int = 12, relations: int = 80) -> Case:
    """Each relation goes from a few kinds of entity to a few others. The kind is the label."""
    rng, chances = np.random.default_rng(1), 1 / np.arange(3, relations + 3)
    kind = rng.integers(kinds, size=nodes)
    relation = rng.choice(relations, 4 * nodes, p=chances / chances.sum())
    ends = np.empty((2, len(relation)), int)
    for number in range(relations):
        for side in ends:
            allowed = np.flatnonzero(np.isin(kind, rng.choice(kinds, 4)))
            side[relation == number] = rng.choice(allowed, np.sum(relation == number))
    return ends, np.eye(relations)[relation], {"": kind}


def sentiments(nodes: int = 3000) -> Case:
    """Random pairs, with a noisy value that is higher within one of three factions."""
    rng = np.random.default_rng(1)
    faction, ends = rng.integers(3, size=nodes), rng.integers(nodes, size=(2, 10 * nodes))
    values = rng.normal(1.0 * (faction[ends[0]] == faction[ends[1]]), 0.8)
    return ends, values[:, None], {"": faction}


def correlations(nodes: int = 600, days: int = 250) -> Case:
    """All pairs of series that follow a market, and faintly one of eight sectors."""
    rng, ends = np.random.default_rng(1), np.stack(np.triu_indices(nodes, 1))
    sector, (market, *sectors) = rng.integers(8, size=nodes), rng.normal(size=(9, days))
    series = rng.normal(0, 0.4, (nodes, 1)) * market + rng.normal(size=(nodes, days))
    series += rng.uniform(0.1, 0.4, (nodes, 1)) * np.array(sectors)[sector]
    return ends, np.corrcoef(series)[*ends][:, None], {"": sector}


def at_random() -> Case:
    ends, _, _, labels = altered("lastfm", has_copies=False)
    return ends, np.eye(30)[np.random.default_rng(1).integers(30, size=ends.shape[1])], labels


def measure(name: str, case: Case, directed: bool = False) -> Iterator[list[str]]:
    ends, values, labels = case
    without = patch.object(edge_attributes, "fit", return_value=([], None))
    edge_values = Values(matrix=values.astype(np.float32))
    return compare(name, ends, labels, without, directed, edge_values=edge_values)


if __name__ == "__main__":
    quieten_lightning()
    rows = [
        *measure("air routes with distances", distances()),
        *measure("A knowledge graph", knowledge()),
        *measure("The same, `--directed`", knowledge(), directed=True),
        *measure("Sentiments", sentiments()),
        *measure("Correlations", correlations()),
        *measure("lastfm with 30 categories at random", at_random()),
    ]
    print(markdown(["", "ours", "without", "best cheap reference"], rows))
