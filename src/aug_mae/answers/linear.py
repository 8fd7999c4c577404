"""The fair probe as a calibrated predictor, in plain arrays."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax, softmax

from aug_mae.arrays import row_blocks
from aug_mae.evaluation.fair_probe import fit_probe
from aug_mae.evaluation.metrics import Metric
from aug_mae.splits import sample_of_every_class, stratified_folds

_SEARCHED_ROWS = 30_000
# A strong penalty may rank best, and then leaves every probability near the prior.
_SHARPENINGS = 2.0 ** np.arange(0, 6, 0.5)
_MATCHING_STEPS = 10


@dataclass(frozen=True, eq=False)
class Linear:
    """`classes` are those that it knows, or None in a regression, which keeps within `bounds`."""

    center: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    bounds: list[float]
    classes: np.ndarray | None

    @classmethod
    def fit(cls, z: np.ndarray, labels: np.ndarray, rows: np.ndarray, seed: int) -> "Linear":
        """A fifth of `rows` chooses the penalty and the sharpness, and then all of them teach."""
        searched = sample_of_every_class(rows, labels, _SEARCHED_ROWS)
        is_val = stratified_folds(labels[searched], 5, seed) == 0
        train, val = searched[~is_val], searched[is_val]
        if len(val) < 2 or len(np.unique(labels[train])) < 2:
            train = val = searched
        own, y = z[searched], labels[searched]
        places = (np.searchsorted(searched, part) for part in (train, val))
        probe = fit_probe(own, y, *places, Metric.suited_to(y))  # type: ignore[call-arg]

        def as_arrays() -> Linear:
            weights = np.atleast_2d(probe.model.coef_).T
            bias = np.atleast_1d(probe.model.intercept_)
            classes = getattr(probe.model, "classes_", None)
            if classes is not None and len(classes) == 2:
                weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
            assert probe.center is not None
            weights = (probe.scale[:, None] * weights).astype(np.float32)
            return cls(probe.center, weights, bias, list(map(float, probe.label_range)), classes)

        sharpness, trial = 1.0, as_arrays()
        if trial.classes is not None and val is not train:
            logits, is_true = trial._logits(z[val]) - trial.bias, labels[val, None] == trial.classes
            shares = np.mean(labels[train, None] == trial.classes, axis=0)
            likelihoods = (_matched(own * logits, shares)[1][is_true].sum() for own in _SHARPENINGS)
            sharpness = _SHARPENINGS[np.argmax(list(likelihoods))]
        probe.refit(z[rows], labels[rows])
        if (model := as_arrays()).classes is None or sharpness == 1:
            return model
        shares = np.mean(y[:, None] == model.classes, axis=0)
        bias = _matched(sharpness * (model._logits(own) - model.bias), shares)[0]
        return replace(model, weights=model.weights * np.float32(sharpness), bias=bias)

    def _logits(self, z: np.ndarray) -> np.ndarray:
        blocks = row_blocks(*z.shape)
        return (
            np.concatenate([(z[rows] - self.center) @ self.weights for rows in blocks]) + self.bias
        )

    def __call__(self, z: np.ndarray, num_classes: int) -> np.ndarray:
        """Values, or a probability for each class."""
        if self.classes is None:
            return self._logits(z)[:, 0].clip(self.bounds[0], self.bounds[1])
        chances = np.zeros((len(z), num_classes), np.float32)
        chances[:, self.classes] = softmax(self._logits(z), axis=1)
        return chances


def _matched(logits: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The biases under which each class gets its share in all, and the log-probabilities then."""
    bias = np.log(shares.clip(1e-9))
    for _ in range(_MATCHING_STEPS):
        bias += np.log(shares.clip(1e-9) / softmax(logits + bias, axis=1).mean(0).clip(1e-9))
    return bias, log_softmax(logits + bias, axis=1)
