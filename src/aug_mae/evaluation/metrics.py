"""The score that suits a label, and how sure a lead in it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score, f1_score, r2_score

from aug_mae.splits import is_known

_RARE = 0.4  # Of an even share. Of two classes, one is then under a fifth.
_JACKKNIFE_GROUPS = 50
CONFIDENCE = 0.95


class Outputs(NamedTuple):
    """Each row's predicted class or value and, of two classes, how likely the second is."""

    predicted: np.ndarray
    second: np.ndarray

    @classmethod
    def guessed(cls, known: np.ndarray, count: int) -> "Outputs":
        """The mean of the `known` labels, or the commonest of them."""
        if known.ndim == 2:
            means = np.tile(
                [own[is_known(own)].mean() if is_known(own).any() else 0 for own in known.T],
                (count, 1),
            )
            return cls(means, means)
        guess = known.mean() if known.dtype.kind == "f" else np.bincount(known).argmax()
        return cls(np.full(count, guess), np.zeros(count))

    def take(self, rows: np.ndarray) -> "Outputs":
        return Outputs(self.predicted[rows], self.second[rows])


@dataclass(frozen=True)
class Metric:
    """`rare` is the class that average precision looks for."""

    name: str
    rare: int = 1

    @classmethod
    def suited_to(cls, labels: np.ndarray) -> "Metric":
        """Where a class is rare, never predicting it would give a high accuracy."""
        if labels.dtype.kind == "f":
            return cls("r2")
        if labels.ndim == 2:
            return cls("roc_auc")
        classes, counts = np.unique(labels[labels >= 0], return_counts=True)
        if counts.min() >= _RARE * counts.mean():
            return cls("accuracy")
        if classes.tolist() == [0, 1]:
            return cls("average_precision", int(counts.argmin()))
        return cls("macro_f1")

    def __call__(self, labels: np.ndarray, outputs: Outputs) -> float:
        """Of several columns, the mean over those whose known labels differ."""
        if labels.ndim == 2:
            found = [
                self(own[rows], Outputs(*(values[rows, column] for values in outputs)))
                for column, (own, rows) in enumerate(zip(labels.T, is_known(labels).T, strict=True))
                if len(np.unique(own[rows])) > 1
            ]
            return float(np.mean(found)) if found else 0.0
        match self.name:
            case "roc_auc":  # By ranks, which is far quicker than scikit-learn's for a jackknife.
                ranks, count = stats.rankdata(outputs.second)[labels == 1], np.sum(labels == 1)
                pairs = count * (len(labels) - count)
                return float((ranks.sum() - count * (count + 1) / 2) / pairs) if pairs else 0.5
            case "r2":
                return float(r2_score(labels, outputs.predicted)) if len(labels) > 1 else 0.0
            case "macro_f1":
                present = np.unique(labels)
                return float(f1_score(labels, outputs.predicted, labels=present, average="macro"))
            case "average_precision":
                is_rare, sign = labels == self.rare, 1 if self.rare else -1
                found = is_rare.any() and average_precision_score(is_rare, sign * outputs.second)
                return float(found)
        return float(np.mean(outputs.predicted == labels))

    def margin(self, labels: np.ndarray, first: Outputs, second: Outputs) -> float:
        """Half the width of the interval around the difference between two models on these rows.

        It is a paired jackknife's, widened by what one row can change: few rows give coarse scores.
        """
        count = min(len(labels), _JACKKNIFE_GROUPS)
        if count < 2:
            return 1.0
        groups = np.random.default_rng(0).permutation(len(labels)) % count
        kept = (groups != group for group in range(count))
        leads = [self(labels[k], first.take(k)) - self(labels[k], second.take(k)) for k in kept]
        error = np.sqrt((count - 1) * np.var(leads))
        rows = np.sum(labels == self.rare) if self.name == "average_precision" else len(labels)
        return float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * error + 1 / max(rows, 1))
