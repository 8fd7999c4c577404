"""A predictor of the labels, fitted to a model's graph. It also serves a grown or a new one."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from aug_mae.answers.labels import Blend, Held, fit_blend, score
from aug_mae.answers.surroundings import Surroundings
from aug_mae.answers.tables import prediction_table
from aug_mae.arrays import Matrix, as_dense, one_hot, sample_rows
from aug_mae.data.base_module import BaseDataModule
from aug_mae.evaluation.metrics import Metric
from aug_mae.features import fingerprints
from aug_mae.graph import Graph
from aug_mae.inference.embedding import embeddings
from aug_mae.inference.fair_scoring import metric_for
from aug_mae.methods import Method
from aug_mae.splits import TEST, UNLABELLED, is_known, is_labelled
from aug_mae.summary import METRICS

log = logging.getLogger(__name__)

MAX_COLUMNS = 48


@dataclass(frozen=True, eq=False)
class Predictor:
    """Holds plain values and arrays only.

    Attributes:
        blends: One for each column of labels.
        columns: Those of the model's inputs that the trees read.
        keys: The hashed ids of the examples whose `labels` it learned, for their neighbours.
        sketch: Edges of their graph. In another one, the same ids are other nodes.
        scores: On rows that it had not learned, beside those of trees without the embeddings.
        classes: The classes as they were given in Python, where their names may be numbers.
    """

    blends: list[Blend]
    columns: np.ndarray
    keys: np.ndarray
    labels: np.ndarray
    sketch: list[int] | None
    class_names: list[str] | None
    labelled_kinds: list[str] | None
    scores: dict[str, float]
    classes: list[str | float] | None = None

    @classmethod
    def fit(cls, model: Method, data: BaseDataModule, graph: Graph | None = None) -> "Predictor":
        """On the labels of `graph`, by default the data's own. A user's test rows teach nothing."""
        graph = data.graph if graph is None else graph
        columns = chosen_columns(data)
        around = surroundings(model, data, columns)
        table = graph.labels.reshape(graph.num_examples, -1)
        has_test_part = graph.has_own_split or graph.fingerprints is not None
        is_tested = graph.split == TEST if has_test_part else np.zeros(len(table), bool)
        blends, held = [], []
        for own in table.T:
            own = own if own.dtype.kind == "f" else own.astype(np.int64)
            tested = np.flatnonzero(is_tested & is_known(own))
            classes = 0 if own.dtype.kind == "f" else int(own.max()) + 1
            found = fit_blend(around, own, classes, data.seed, tested if len(tested) > 1 else None)
            blends.append(found[0])
            held.append(found[1])
        taught = is_labelled(table) & ~is_tested
        metric = metric_for(graph, graph.labels[taught])
        scores = _scores(metric, held)
        sketch = (
            fingerprints.edge_sketch(graph.adjacency, around.digests)
            if graph.level == "node"
            else None
        )
        names = graph.class_names, graph.labelled_kinds
        predictor = cls(
            blends, columns, around.keys[taught], graph.labels[taught], sketch, *names, scores
        )
        log.info("%s", _summary(predictor, metric.name, bool(np.any(is_tested))))
        return predictor

    def __call__(self, model: Method, data: BaseDataModule) -> tuple[np.ndarray, np.ndarray]:
        """Values or probabilities, and whether each example's label is one that it learned.

        For several columns, each one's value or the probability of its second class.
        """
        graph = data.graph
        around = surroundings(model, data, self.columns)
        gap = np.nan if self.labels.dtype.kind == "f" else UNLABELLED
        labels = np.full((graph.num_examples, len(self.blends)), gap)
        if (
            self.sketch is None
            or fingerprints.share_of_sketch(self.sketch, graph.adjacency, around.digests) >= 0.5
        ):
            order = self.keys.argsort()
            places = order[
                self.keys.searchsorted(around.keys, sorter=order).clip(max=len(order) - 1)
            ]
            is_found = self.keys[places] == around.keys
            labels[is_found] = self.labels.reshape(len(order), -1)[places[is_found]]
        each = [blend(around, own) for blend, own in zip(self.blends, labels.T, strict=True)]
        if self.labels.ndim == 1:
            return each[0], is_labelled(labels)
        columns = [own if own.ndim == 1 else own[:, -1] for own in each]
        return np.column_stack(columns), is_labelled(labels)

    def decide(self, values: np.ndarray) -> np.ndarray:
        if self.labels.ndim == 1:
            return self.blends[0].decide(values)
        if self.labels.dtype.kind == "f":
            return values
        pairs = zip(self.blends, values.T, strict=True)
        return np.column_stack([blend.decide(np.column_stack([1 - p, p])) for blend, p in pairs])

    def table(self, model: Method, data: BaseDataModule) -> pd.DataFrame:
        """For the kinds of node that had labels."""
        (values, known), graph = self(model, data), data.graph
        examples = graph.examples().of_kinds(self.labelled_kinds)
        return prediction_table(
            examples, self.decide(values), values, known, self.class_names, graph.skipped
        )


def _digests(graph: Graph) -> np.ndarray:
    ids, _, kinds = graph.examples()
    if kinds is not None:
        ids = np.array([f"{kind} {name}" for kind, name in zip(kinds, ids, strict=True)])
    return fingerprints.id_digests(ids)


def _own_columns(graph: Graph, columns: np.ndarray | slice) -> Matrix:
    """A graph's are the sums of its nodes'."""
    rows = graph.features[:, columns]
    if graph.level == "node":
        return rows
    return sp.csr_array(one_hot(graph.graph_index, graph.num_graphs).T) @ rows


def chosen_columns(data: BaseDataModule) -> np.ndarray:
    """Of the inputs from the user's features and edge attributes, those that vary most."""
    graph, layout = data.graph, data.schema and data.schema.layout
    width = graph.x.shape[1]
    if layout and graph.level == "node":
        width = layout.feature_width + sum(block.width for block in layout.named("context"))
    sample = as_dense(_own_columns(graph, slice(width))[sample_rows(graph.num_examples, 2000)])
    spreads = sample.var(0).round(6)
    return np.argsort(-spreads, stable=True)[: min(MAX_COLUMNS, np.count_nonzero(spreads))]


def surroundings(model: Method, data: BaseDataModule, columns: np.ndarray) -> Surroundings:
    graph = data.graph
    own = as_dense(_own_columns(graph, columns)).astype(np.float32)
    adjacency = graph.adjacency if graph.level == "node" else None
    return Surroundings(embeddings(model, data).numpy(), own, adjacency, _digests(graph))


def _scores(metric: Metric, held: list[Held]) -> dict[str, float]:
    """Of several columns, the means."""
    found: dict[str, list[float]] = {}
    for labels, ours, reference in (own for own in held if len(np.unique(own.labels)) > 1):
        usual = labels.mean() if ours.ndim == 1 else np.bincount(labels, minlength=ours.shape[1])
        each = {"": ours, "trees_": reference, "guess_": np.broadcast_to(usual, ours.shape)}
        for source, values in each.items():
            if values is not None:
                found.setdefault(source + metric.name, []).append(score(metric, labels, values))
    scores = {name: float(np.mean(own)) for name, own in found.items()}
    return scores and scores | {"rows": max(len(own.labels) for own in held)}


def _summary(predictor: Predictor, metric: str, is_tested: bool) -> str:
    linear = np.mean([blend.weights[0] for blend in predictor.blends])
    how = (
        "a linear model" if linear == 1 else f"boosted trees and, for {linear:.0%}, a linear model"
    )
    lines = [f"Predictions from {len(predictor.keys):,} labels, by {how}."]
    scores = predictor.scores
    if scores:
        rows = "test rows" if is_tested else "held-out rows, before it learned those too"
        lines += [f"Its {METRICS[metric]} is {scores[metric]:.1%} on {scores['rows']:,} {rows}."]
        if trees := scores.get(f"trees_{metric}"):
            lines += [f"Trees without the embeddings get {trees:.1%}."]
        lines += [f"A constant guess gets {scores[f'guess_{metric}']:.1%}."]
    if predictor.labels.ndim == 1 and (rare := predictor.blends[0].rare) and predictor.class_names:
        name = predictor.class_names[int(rare[0])]
        lines += [f"The rare class {name!r} is predicted above a probability of {rare[1]:.3f},"]
        lines += ["so about as often as it occurs."]
    return " ".join(lines)
