"""Collections in which an id names the same node in every graph, with and without `same_nodes`.

The splits and the probe are the portfolio's, at one training seed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae.benchmark.tabulation import markdown
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.features.encoding import encode
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from aug_mae.run.training import quieten_lightning
from portfolio import load
from with_and_without import score_collection

GRAPHS = 600
CLASSES = np.arange(GRAPHS) % 3


def collection(
    edges: Iterator[dict], labels: np.ndarray, nodes: pd.DataFrame | None = None, **roles: object
) -> RawGraph:
    table = pd.concat(pd.DataFrame(own).assign(graph=number) for number, own in enumerate(edges))
    raw = from_object(table, nodes, Roles(graph_id="graph", **roles), Reading())
    return replace(raw, labels=labels[raw.ids.astype(int)])


def neighbourhoods(name: str, by_density: bool = False) -> RawGraph:
    """The graph among a node's neighbours, with that node's own label, or else its density."""
    graph, rng = load(name).graph, np.random.default_rng(0)
    adjacency = graph.adjacency
    closed = (adjacency.astype(int) @ adjacency * adjacency).sum(1) // 2
    centres = rng.permutation(np.flatnonzero(closed >= 3))[: 3 * GRAPHS]
    members = [adjacency[[centre]].indices for centre in centres]
    pairs = [own[np.stack(sp.triu(adjacency[own][:, own]).nonzero())] for own in members]
    density = [np.log(own.shape[1] / len(np.unique(own))) + rng.normal(0, 0.1) for own in pairs]
    labels = pd.qcut(density, 3, labels=False) if by_density else graph.labels[centres]
    return collection(({"source": own[0], "target": own[1]} for own in pairs), labels)


def days() -> RawGraph:
    """Messages among 200 people. Each kind of day has its own teams, all of the same sizes."""
    rng = np.random.default_rng(0)
    teams = [rng.permutation(200).reshape(20, 10) for _ in range(3)]

    def day(kind: int) -> dict:
        within = teams[kind][rng.integers(20, size=200), rng.integers(10, size=(2, 200))]
        ends = np.where(rng.random(200) < 0.3, within, rng.integers(200, size=(2, 200)))
        return {"source": ends[0], "target": ends[1]}

    return collection(map(day, CLASSES), CLASSES)


def connectomes(is_signed: bool) -> RawGraph:
    """Correlations among 60 regions. In each class, five of them are a little more in step."""
    rng = np.random.default_rng(0)
    loadings, pairs = rng.normal(0, 0.5, (60, 6)), np.stack(np.triu_indices(60, 1))

    def subject(kind: int) -> dict:
        series = (loadings + rng.normal(0, 0.15, (60, 6))) @ rng.normal(size=(6, 150))
        series += rng.normal(size=series.shape)
        series[5 * kind : 5 * kind + 5] += 0.7 * rng.normal(size=150)
        strength = np.corrcoef(series)[*pairs]
        kept = is_signed | (strength > 0.1)
        return {"source": pairs[0, kept], "target": pairs[1, kept], "strength": strength[kept]}

    roles = {"edge_features": ["strength"]} if is_signed else {"weight": "strength"}
    return collection(map(subject, CLASSES), CLASSES, **roles)


def readings() -> RawGraph:
    """One network of 100 sensors. In each class, ten of them read a little higher."""
    rng = np.random.default_rng(0)
    ends = {"source": np.arange(300) % 100, "target": rng.integers(100, size=300)}
    graph, sensor = np.divmod(np.arange(100 * GRAPHS), 100)
    value = rng.normal(size=100)[sensor] + rng.normal(size=len(graph))
    value += 0.7 * (sensor // 10 == CLASSES[graph])
    nodes = pd.DataFrame({"id": sensor, "graph": graph, "value": value})
    return collection((ends for _ in CLASSES), CLASSES, nodes)


CASES = {
    "lastfm's neighbourhoods, the centre's label": partial(neighbourhoods, "lastfm"),
    "photo's neighbourhoods, the centre's label": partial(neighbourhoods, "photo"),
    "lastfm's neighbourhoods, their density": partial(neighbourhoods, "lastfm", True),
    "Days of messages": days,
    "Connectomes, by `--weight`": partial(connectomes, False),
    "The same with signs, by `--edge_features`": partial(connectomes, True),
    "Readings on one network": readings,
}


def measure(raw: RawGraph) -> list[str]:
    both = (encode(raw, None, enrich=True, same_nodes=is_on) for is_on in (True, False))
    ours, without, reference = score_collection(*(MemoryDataModule(*own) for own in both))
    return [without, ours, reference]


if __name__ == "__main__":
    quieten_lightning()
    rows = [[name, *measure(make())] for name, make in CASES.items()]
    print(markdown(["", "without", "`--same_nodes`", "best cheap reference"], rows))
