"""Every example's label, from a blend of a linear model and boosted trees."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from aug_mae.answers.linear import Linear
from aug_mae.answers.surroundings import Surroundings
from aug_mae.answers.trees import Trees
from aug_mae.arrays import main_axes, row_blocks
from aug_mae.evaluation.metrics import Metric, Outputs
from aug_mae.splits import UNLABELLED, is_known, sample_of_every_class, stratified_folds

MIN_LABELS_FOR_TREES = 500
MAX_CLASSES_FOR_TREES = 20
MAX_TREE_ROWS = 50_000
EMBEDDING_AXES = 32
HELD_OUT_ROWS = 2000  # Folds are held out in turn until they have this many rows.
_BLENDS = np.array([own for own in product(range(11), repeat=3) if sum(own) == 10])[::-1] / 10


@dataclass(frozen=True, eq=False)
class Blend:
    """Of the linear model, trees on a node's surroundings, and trees that see the embeddings too.

    Attributes:
        num_classes: Or 0 in a regression.
        axes: The directions of the embeddings that trees see.
        rare: If one of two classes is rare, that class and the probability that predicts it.
    """

    num_classes: int
    linear: Linear
    plain_trees: Trees | None
    trees: Trees | None
    axes: np.ndarray
    weights: list[float]
    rare: list[float] | None = None

    def __call__(self, around: Surroundings, labels: np.ndarray) -> np.ndarray:
        """Values or probabilities, given the `labels` that are known of the neighbours."""
        rows = np.arange(len(labels))
        return np.tensordot(self.weights, self.each(around, labels, rows), 1).astype(np.float32)

    def each(self, around: Surroundings, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The three models' outputs. The linear one stands in for trees that are missing."""
        has_trees = self.plain_trees or self.trees
        nearby = around.labels_around(labels, self.num_classes) if has_trees else None
        found = []
        for block in (rows[part] for part in row_blocks(len(rows), 64)):
            outputs = [self.linear(around.z[block], self.num_classes)] * 3
            if nearby is not None:
                table = _table(around, nearby, self.axes, block)
                for place, trees in enumerate((self.plain_trees, self.trees), start=1):
                    outputs[place] = outputs[0] if trees is None else trees(table, self.num_classes)
            found.append(np.stack(outputs))
        return np.concatenate(found, axis=1)

    def decide(self, values: np.ndarray) -> np.ndarray:
        """The likeliest class would hardly ever be a rare one."""
        if self.rare is None:
            return values.argmax(1) if self.num_classes else values
        rare = int(self.rare[0])
        return np.where(values[:, rare] > self.rare[1], rare, 1 - rare)


class Held(NamedTuple):
    """Held-out labels, with what the blend and the trees without embeddings said of them."""

    labels: np.ndarray
    ours: np.ndarray
    reference: np.ndarray | None


def fit_blend(
    around: Surroundings,
    labels: np.ndarray,
    num_classes: int,
    seed: int,
    tested: np.ndarray | None = None,
) -> tuple[Blend, Held]:
    """The rows `tested` teach nothing. Without them, the result is scored on folds."""
    truth, labels = labels, labels if tested is None else _without(labels, tested)
    known = np.flatnonzero(is_known(labels))
    has_trees = len(known) >= MIN_LABELS_FOR_TREES and num_classes <= MAX_CLASSES_FOR_TREES
    axes = main_axes(around.z, EMBEDDING_AXES)[1]
    folds = stratified_folds(labels[known], count := 3 if has_trees else 5, seed)

    def fitted(own: np.ndarray, rounds: list[int | None]) -> Blend:
        """`rounds` has each kind of trees', with 0 for none."""
        rows, trees = np.flatnonzero(is_known(own)), list[Trees | None]([None, None])
        linear = Linear.fit(around.z, own, rows, seed)
        if rounds != [0, 0]:
            rows = sample_of_every_class(rows, own, MAX_TREE_ROWS)
            table = _table(around, around.labels_around(own, num_classes), axes, rows)
            for place, x in enumerate((table[:, : -axes.shape[1]], table)):
                if rounds[place] != 0 and x.shape[1]:
                    trees[place] = Trees.fit(x, own[rows], seed, rounds[place])
        return Blend(num_classes, linear, trees[0], trees[1], axes, [1.0, 0.0, 0.0])

    held, outputs, trial = list[np.ndarray](), [], None
    for rows in (known[folds == fold] for fold in range(count)):
        own = _without(labels, rows)
        if (
            len(rows)
            and sum(own.size for own in held) < HELD_OUT_ROWS
            and len(np.unique(own[is_known(own)])) > 1
        ):
            trial = fitted(own, [None, None] if has_trees else [0, 0])
            held.append(rows)
            outputs.append(trial.each(around, own, rows))
    if trial is None:  # Too few labels to hold any out.
        return fitted(labels, [0, 0]), Held(labels[:0], np.empty(0), None)
    y, each = labels[np.concatenate(held)], np.concatenate(outputs, axis=1)

    weights = _best_weights(y, each)
    is_needed = [weights[1] > 0 or tested is not None, weights[2] > 0]
    pairs = zip((trial.plain_trees, trial.trees), is_needed, strict=True)
    blend = fitted(labels, [len(trees.roots) if trees and needed else 0 for trees, needed in pairs])
    blend = replace(blend, weights=weights.tolist())
    if (metric := Metric.suited_to(labels[known])).name == "average_precision":
        chances = np.tensordot(weights, each, 1)[:, metric.rare]
        threshold = np.quantile(chances, 1 - np.mean(labels[known] == metric.rare))
        blend = replace(blend, rare=[metric.rare, float(threshold)])

    if tested is not None:
        y, each = truth[tested], blend.each(around, labels, tested)
        ours = np.tensordot(weights, each, 1)
    else:  # Each half is blended by the weights that the other half chose.
        ours, halves = np.empty_like(each[0]), (slice(0, None, 2), slice(1, None, 2))
        for half, other in (halves, halves[::-1]):
            ours[half] = np.tensordot(_best_weights(y[other], each[:, other]), each[:, half], 1)
    reference = each[1] if trial.plain_trees else None
    blend = replace(blend, plain_trees=blend.plain_trees if weights[1] else None)
    return blend, Held(y, ours, reference)


def _without(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    labels = labels.copy()
    labels[rows] = np.nan if labels.dtype.kind == "f" else UNLABELLED
    return labels


def _table(
    around: Surroundings, nearby: np.ndarray, axes: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The embeddings come last, so that trees without them read the same table."""
    return np.hstack([around.table(rows), nearby[rows], around.z[rows] @ axes], dtype=np.float32)


def _best_weights(labels: np.ndarray, each: np.ndarray) -> np.ndarray:
    """By the squared error, of values or of probabilities. A tie goes to the linear model."""
    truth = labels if each.ndim == 2 else labels[:, None] == np.arange(each.shape[2])
    misses = (each - truth).reshape(3, -1).astype(float)
    errors = np.einsum("bi,ij,bj->b", _BLENDS, misses @ misses.T, _BLENDS)
    return _BLENDS[np.argmax(errors <= errors.min() * (1 + 1e-9))]


def score(metric: Metric, labels: np.ndarray, values: np.ndarray) -> float:
    if values.ndim == 1:
        return metric(labels, Outputs(values, values))
    return metric(labels, Outputs(values.argmax(1), values[:, -1]))
