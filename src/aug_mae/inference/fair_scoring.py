"""Scoring a user's own graph: a fair probe, on our embeddings and on each cheap reference."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from aug_mae.arrays import Matrix
from aug_mae.evaluation import references
from aug_mae.evaluation.fair_probe import fit_probe
from aug_mae.graph import Graph, to_matrix
from aug_mae.splits import TEST, TRAIN, VAL, sample_of_every_class, strata, stratified_split
from aug_mae.summary import REFERENCE, with_source

MAX_ROWS = {TRAIN: 20_000, VAL: 10_000, TEST: 30_000}
REPEATS = 5


@dataclass
class FairScorer:
    """Means over `splits`. `metric` chooses the probe and the reference, if not the main score.

    Only `rows` are scored: of a large graph, a sample.
    """

    graph: Graph
    splits: list[np.ndarray]
    parts: tuple[str, ...] = ("val", "test")
    metric: str | None = None

    @classmethod
    def of(cls, graph: Graph, parts: tuple[str, ...], seed: int) -> "FairScorer":
        """On the graph's own split or, if it has none, on several of 60/20/20."""
        assert graph.labels is not None
        if graph.split is not None:
            return cls(graph, [graph.split], parts)
        seeds = range(seed, seed + REPEATS)
        return cls(
            graph, [stratified_split(strata(graph.labels), s, 0.6, 0.2) for s in seeds], parts
        )

    def __post_init__(self) -> None:
        assert self.graph.labels is not None
        sampled = [
            [
                sample_of_every_class(np.flatnonzero(split == code), self.graph.labels, limit)
                for code, limit in MAX_ROWS.items()
            ]
            for split in self.splits
        ]
        self.rows = np.unique(np.concatenate([rows for parts in sampled for rows in parts]))
        self._places = [[np.searchsorted(self.rows, rows) for rows in parts] for parts in sampled]

    def __call__(self, z: Matrix) -> dict[str, float]:
        return self._score(z[self.rows])

    def _score(self, z: Matrix) -> dict[str, float]:
        assert self.graph.labels is not None
        labels, found = self.graph.labels[self.rows], dict[str, list[float]]()
        for train, val, test in self._places:
            probe = fit_probe(z, labels, train, val, self.metric)
            for part, rows in (("val", val), ("test", test))[: 1 + ("test" in self.parts)]:
                for name, value in probe.scores(z[rows], labels[rows]).items():
                    found.setdefault(f"{part}/{name}", []).append(value)
        return {name: float(np.mean(values)) for name, values in found.items()}

    def references(self) -> dict[str, float]:
        """Each one's scores under its own name, and again those of the best on validation."""
        graph = self.graph
        given = graph.get("given_x", graph.x)
        features = to_matrix(given) if given.shape[1] else None
        # Only a graph that was encoded here has its edges in the adjacency's order.
        edge_attr = graph.edge_attr.numpy() if {"given_x", "edge_attr"} <= {*graph.keys()} else None
        if graph.level == "node":
            groups, relations = graph.get("given_groups"), graph.get("given_relations", [])
            matrices: references.Named = chain(
                references.node_references(features, graph.adjacency, self.rows, groups, edge_attr),
                references.relation_references(features, relations, self.rows),
            )
        else:
            matrices = references.collection_references(
                features, graph.adjacency, graph.graph_index, self.rows, edge_attr
            )
        tables = references.table_references(graph.get("given_tables", {}), self.rows)
        each = {name: self._score(matrix) for name, matrix in chain(matrices, tables)}
        key = f"val/{self.metric}" if self.metric else next(iter(next(iter(each.values()))))
        scores = with_source(REFERENCE, max(each.values(), key=lambda own: own[key]))
        for name, own in each.items():
            scores |= with_source(f"{REFERENCE}_{name}", own)
        return scores
