"""Every example's label, from a linear model that is fitted on all the known ones."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

from aug_mae.evaluation.fair_probe import FittedProbe, fit_probe
from aug_mae.evaluation.metrics import Metric, Outputs
from aug_mae.splits import is_labelled, sample_of_every_class, strata
from aug_mae.summary import METRICS

FOLDS = 5
_SCORED_ROWS = 30_000
_BLOCK_ROWS = 2**16


class Predictions(NamedTuple):
    """`values` are measurements, or a row of the classes' probabilities for each example."""

    values: np.ndarray
    summary: str


def predict_labels(z: np.ndarray, labels: np.ndarray, seed: int) -> Predictions:
    known = np.flatnonzero(is_labelled(labels))
    scored = sample_of_every_class(known, labels, _SCORED_ROWS)
    scored = np.random.default_rng(seed).permutation(scored)
    scored = scored[strata(labels)[scored].argsort(stable=True)]
    folds = np.arange(len(scored)) % FOLDS

    def fitted(rows: np.ndarray, validating: np.ndarray, everything: np.ndarray) -> FittedProbe:
        train, val = rows[~validating], rows[validating]
        if len(val) < 2 or len(np.unique(labels[train])) < 2:
            train = val = everything
        return fit_probe(z, labels, train, val).refit(z[everything], labels[everything])

    unseen, truth = [], []
    for fold in range(FOLDS):  # Each fold chooses its own penalty, without its held-out rows.
        rows, held = scored[folds != fold], scored[folds == fold]
        if len(held) and len(np.unique(labels[rows])) > 1:
            probe = fitted(rows, folds[folds != fold] == (fold + 1) % FOLDS, rows)
            unseen.append(_predict(probe, z[held], labels))
            truth.append(labels[held])
    probe = fitted(scored, folds == 0, known)
    blocks = np.split(z, range(_BLOCK_ROWS, len(z), _BLOCK_ROWS))
    return Predictions(
        np.concatenate([_predict(probe, block, labels) for block in blocks]),
        f"Predictions from {len(known):,} labels. {FOLDS}-fold cross-validated: "
        + _summary(np.concatenate(unseen), np.concatenate(truth)),
    )


def _predict(probe: FittedProbe, z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind == "f":
        return probe.model.predict(probe.inputs(z)).clip(*probe.label_range)
    probabilities = np.zeros((len(z), labels.max() + 1), np.float32)
    probabilities[:, probe.model.classes_] = probe.model.predict_proba(probe.inputs(z))
    return probabilities


def _summary(predicted: np.ndarray, truth: np.ndarray) -> str:
    if truth.dtype.kind == "f":
        error, plain = (
            mean_absolute_error(truth, predicted),
            np.abs(truth - np.median(truth)).mean(),
        )
        r2 = r2_score(truth, predicted)
        return f"R² {r2:.3f}, mean error {error:.4g} (always the median: {plain:.4g})."
    accuracy, commonest = np.mean(predicted.argmax(1) == truth), np.bincount(truth).max()
    text = f"accuracy {accuracy:.1%} (always the commonest class: {commonest / len(truth):.1%})"
    if predicted.shape[1] == len(np.unique(truth)) == 2:
        text += f", ROC-AUC {roc_auc_score(truth, predicted[:, 1]):.3f}"
    if (metric := Metric.suited_to(truth)).name != "accuracy":
        outputs = Outputs(predicted.argmax(1), predicted[:, -1])
        text += f", {METRICS[metric.name]} {metric(truth, outputs):.3f}"
    return f"{text}."
