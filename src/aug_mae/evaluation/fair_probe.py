"""A linear probe for any scale: its scaling and its penalty are chosen on validation."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import LinAlgWarning
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

from aug_mae.arrays import Matrix
from aug_mae.evaluation.metrics import Metric, Outputs

# Inverse penalties, for rows whose mean squared length is 1.
STRENGTHS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0, 10_000.0)
_PATIENCE = 0.02  # The search along them ends once the score has fallen by this much.


@dataclass
class FittedProbe:
    """A regression if the labels were floats, else a logistic regression."""

    center: np.ndarray | None
    scale: np.ndarray
    model: Any
    label_range: tuple[float, float] = (-np.inf, np.inf)

    def inputs(self, z: Matrix) -> Matrix:
        return (
            z @ sp.diags_array(self.scale)
            if self.center is None
            else (z - self.center) * self.scale
        )

    def refit(self, z: Matrix, labels: np.ndarray) -> "FittedProbe":
        if hasattr(self.model, "classes_") and len(self.model.classes_) != len(np.unique(labels)):
            self.model = clone(self.model)  # A warm start has no weights for a new class.
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            warnings.simplefilter("ignore", LinAlgWarning)  # Validation passes over such a fit.
            self.model.fit(self.inputs(z), labels)
        self.label_range = labels.min(), labels.max()
        return self

    def outputs(self, z: Matrix) -> Outputs:
        x = self.inputs(z)
        if not hasattr(self.model, "classes_"):
            values = self.model.predict(x).clip(*self.label_range)
            return Outputs(values, values)
        margins = self.model.decision_function(x)
        if margins.ndim == 1:
            return Outputs(self.model.classes_[(margins > 0).astype(int)], margins)
        return Outputs(self.model.classes_[margins.argmax(1)], margins[:, 1])

    def scores(self, z: Matrix, labels: np.ndarray, main: Metric | None = None) -> dict[str, float]:
        return usual_scores(labels, self.outputs(z), getattr(self.model, "classes_", ()), main)


def usual_scores(
    labels: np.ndarray, outputs: Outputs, classes: Any, main: Metric | None
) -> dict[str, float]:
    """Of a model that knows `classes`. The first is the usual one, and `main` is added to them."""
    if labels.dtype.kind == "f":
        error = mean_absolute_error(labels, outputs.predicted)
        return {"r2": float(r2_score(labels, outputs.predicted)), "mean_error": float(error)}
    scores = {"accuracy": float(np.mean(outputs.predicted == labels))}
    if len(classes) == 2 and np.array_equal(np.unique(labels), classes):
        scores["roc_auc"] = float(roc_auc_score(labels, outputs.second))
    if main is not None and main.name not in scores:
        scores[main.name] = main(labels, outputs)
    return scores


def fit_probe(
    z: Matrix, labels: np.ndarray, train: np.ndarray, val: np.ndarray, metric: Metric | None = None
) -> FittedProbe:
    """The best probe by `metric`, or by the usual score, on the rows `val`."""
    metric = metric or Metric("r2" if labels.dtype.kind == "f" else "accuracy")
    best_score, best, seen, held = -np.inf, None, z[train], z[val]
    for center, scale in _scalings(z):
        model = (
            Ridge() if labels.dtype.kind == "f" else LogisticRegression(warm_start=True, tol=3e-4)
        )
        probe, own_best = FittedProbe(center, scale, model), -np.inf
        for strength in STRENGTHS:
            # Before scikit-learn 1.10, a logistic regression takes only the inverse.
            model.set_params(
                **{"alpha": 1 / strength} if hasattr(model, "alpha") else {"C": strength}
            )
            outputs = probe.refit(seen, labels[train]).outputs(held)
            score = np.nan_to_num(metric(labels[val], outputs))
            if score == 1:  # No other can do better.
                return probe
            if score > best_score:
                best_score, best = score, copy.deepcopy(probe)
            if score < (own_best := max(own_best, score)) - _PATIENCE:
                break
    assert best is not None
    return best


def _scalings(z: Matrix) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
    """One factor for all columns, then one for each. Sparse rows are not centred."""
    moments = StandardScaler(with_mean=False).fit(z)
    spread = np.sqrt(moments.var_).astype(np.float32)
    center = None if sp.issparse(z) else moments.mean_.astype(np.float32)
    if not spread.any():
        spread = np.ones_like(spread)
    yield center, np.full_like(spread, 1 / np.linalg.norm(spread))
    varies = spread > 1e-6 * spread.max()
    yield center, (varies / np.where(varies, spread, 1) / np.sqrt(varies.sum())).astype(np.float32)
