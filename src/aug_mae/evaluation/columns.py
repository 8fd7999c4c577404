"""Models for labels that may be several columns with gaps, and the forest that chemists use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from aug_mae.arrays import Matrix
from aug_mae.evaluation.fair_probe import usual_scores
from aug_mae.evaluation.metrics import Metric, Outputs
from aug_mae.splits import is_known

TREES = 200

Fit = Callable[[Matrix, np.ndarray, np.ndarray, np.ndarray, Metric | None], Any]


def fit_columns(
    fit: Fit,
    z: Matrix,
    labels: np.ndarray,
    train: np.ndarray,
    val: np.ndarray,
    metric: Metric | None,
) -> Any:
    """One model of `fit` for each column, on the rows where that is known."""
    if labels.ndim == 1:
        return fit(z, labels, train, val, metric)
    models = []
    for column in labels.T:
        own, checked = (rows[is_known(column[rows])] for rows in (train, val))
        can_learn = len(np.unique(column[own])) > 1
        models.append(
            fit(z, column, own, checked if len(checked) > 1 else own, metric) if can_learn else None
        )
    return _Columns(models)


@dataclass
class _Columns:
    models: list[Any]

    def outputs(self, z: Matrix) -> Outputs:
        zeros = Outputs(*np.zeros((2, z.shape[0])))
        each = [zeros if model is None else model.outputs(z) for model in self.models]
        return Outputs(*(np.column_stack(own) for own in zip(*each, strict=True)))

    def scores(self, z: Matrix, labels: np.ndarray, main: Metric) -> dict[str, float]:
        return {main.name: main(labels, self.outputs(z))}


@dataclass
class Forest:
    """A random forest, untuned. A regression tries a third of the columns at each split."""

    model: Any

    @classmethod
    def fit(cls, z: Matrix, labels: np.ndarray, train: np.ndarray, *_: Any) -> "Forest":
        options = {"n_estimators": TREES, "random_state": 0, "n_jobs": torch.get_num_threads()}
        if labels.dtype.kind == "f":
            return cls(
                RandomForestRegressor(max_features=1 / 3, **options).fit(z[train], labels[train])
            )
        return cls(RandomForestClassifier(**options).fit(z[train], labels[train]))

    def outputs(self, z: Matrix) -> Outputs:
        if not hasattr(self.model, "classes_"):
            return Outputs(values := self.model.predict(z), values)
        chances = self.model.predict_proba(z)
        return Outputs(self.model.classes_[chances.argmax(1)], chances[:, -1])

    def scores(self, z: Matrix, labels: np.ndarray, main: Metric | None = None) -> dict[str, float]:
        return usual_scores(labels, self.outputs(z), getattr(self.model, "classes_", ()), main)
