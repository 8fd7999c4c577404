"""Scoring a user's own graph: a fair probe, on our embeddings and on each cheap reference."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from aug_mae.arrays import Matrix
from aug_mae.evaluation import references
from aug_mae.evaluation.columns import Fit, Forest, fit_columns
from aug_mae.evaluation.fair_probe import fit_probe
from aug_mae.evaluation.metrics import Metric, Outputs
from aug_mae.graph import Graph, to_matrix
from aug_mae.splits import TEST, TRAIN, VAL, sample_of_every_class, strata, stratified_split
from aug_mae.summary import REFERENCE, with_source

MAX_ROWS = {TRAIN: 20_000, VAL: 10_000, TEST: 30_000}
REPEATS = 5


class _Scored(NamedTuple):
    """`outputs` are those on each split's last part that is scored."""

    scores: dict[str, float]
    outputs: list[Outputs]


@dataclass
class FairScorer:
    """Means over `splits`. `metric` chooses the probe and the reference, if not the main score.

    Only `rows` are scored: of a large graph, a sample.
    """

    graph: Graph
    splits: list[np.ndarray]
    parts: tuple[str, ...] = ("val", "test")
    metric: Metric | None = None

    @classmethod
    def of(cls, graph: Graph, parts: tuple[str, ...], seed: int) -> "FairScorer":
        """On the graph's own split or, if it has none, on several of 60/20/20."""
        assert graph.labels is not None
        if graph.split is not None:
            # The test rows' labels must not steer the probe, not even through its metric.
            seen = graph.labels[(graph.split == TRAIN) | (graph.split == VAL)]
            return cls(graph, [graph.split], parts, metric_for(graph, seen))
        seeds = range(seed, seed + REPEATS)
        splits = [stratified_split(strata(graph.labels), s, 0.6, 0.2) for s in seeds]
        return cls(graph, splits, parts, Metric.suited_to(graph.labels))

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
        return self._score(z[self.rows]).scores

    def references(self) -> dict[str, float]:
        """Each one's scores under its own name, and again those of the best on validation."""
        return self._references()[0]

    def beside_references(self, z: Matrix) -> dict[str, float]:
        """The scores of `z` and of the references, with what the verdict on them needs.

        `lead` is over the best reference, and `margin` is half its interval. `skill` is the least
        by which the better of the two surely beats a constant guess.
        """
        ours, (scores, best) = self._score(z[self.rows]), self._references()
        labels, metric = self.graph.labels[self.rows], self.metric or Metric("accuracy")
        part, found = "test" if "test" in self.parts else "val", []
        key = f"{part}/{metric.name}"
        lead = ours.scores[key] - best.scores[key]
        for (train, val, test), *both in zip(self._places, ours.outputs, best.outputs, strict=True):
            truth = labels[test if part == "test" else val]
            better, guess = both[lead < 0], Outputs.guessed(labels[train], len(truth))
            skill = metric(truth, better) - metric(truth, guess)
            found.append([metric.margin(truth, *both), skill - metric.margin(truth, better, guess)])
        # Repeated splits share their rows, so their mean is taken as no surer than one of them.
        margin, skill = np.mean(found, axis=0).tolist()
        verdict = {"lead": lead, "margin": margin, "skill": skill}
        scores |= {f"{part}/{name}_{metric.name}": value for name, value in verdict.items()}
        return ours.scores | scores | {f"{part}/rows": len(truth)}

    def _score(self, z: Matrix, fit: Fit = fit_probe) -> _Scored:
        labels, found, outputs = self.graph.labels[self.rows], dict[str, list[float]](), []
        for train, val, test in self._places:
            probe = fit_columns(fit, z, labels, train, val, self.metric)
            for part, rows in (("val", val), ("test", test))[: 1 + ("test" in self.parts)]:
                for name, value in probe.scores(z[rows], labels[rows], self.metric).items():
                    found.setdefault(f"{part}/{name}", []).append(value)
            outputs.append(probe.outputs(z[rows]))
        return _Scored({name: float(np.mean(values)) for name, values in found.items()}, outputs)

    def _references(self) -> tuple[dict[str, float], _Scored]:
        if self.graph.fingerprints is not None:
            each = {"forest": self._score(self.graph.fingerprints[self.rows], Forest.fit)}
        else:
            each = {name: self._score(z) for name, z in cheap_references(self.graph, self.rows)}
        usual = next(iter(next(iter(each.values())).scores))
        key = f"val/{self.metric.name}" if self.metric else usual
        best = max(each.values(), key=lambda own: own.scores[key])
        scores = with_source(REFERENCE, best.scores)
        for name, own in each.items():
            scores |= with_source(f"{REFERENCE}_{name}", own.scores)
        return scores, best


def metric_for(graph: Graph, labels: np.ndarray) -> Metric:
    """Molecules of two classes are judged by ROC-AUC, as is usual for them."""
    is_usual = graph.fingerprints is not None and graph.has_classes and graph.labels.max() == 1
    return Metric("roc_auc") if is_usual else Metric.suited_to(labels)


def cheap_references(graph: Graph, rows: np.ndarray) -> references.Named:
    given = graph.get("given_x", graph.x)
    features = to_matrix(given) if given.shape[1] else None
    # Only a graph that was encoded here has its edges in the adjacency's order.
    edge_attr = graph.edge_attr.numpy() if {"given_x", "edge_attr"} <= {*graph.keys()} else None
    if graph.level == "node":
        groups, relations = graph.get("given_groups"), graph.get("given_relations", [])
        matrices: references.Named = chain(
            references.node_references(features, graph.adjacency, rows, groups, edge_attr),
            references.relation_references(features, relations, rows),
        )
    else:
        matrices = references.collection_references(
            features, graph.adjacency, graph.graph_index, rows, edge_attr
        )
    tables = references.table_references(graph.get("given_tables", {}), rows)
    return chain(matrices, tables)
