"""Boosted trees as plain arrays, which a checkpoint holds with no pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from aug_mae import compat

MAX_TREES = 400  # Several classes need a tree each a round, and get fewer and larger steps.
MAX_ROUNDS = 150
LEAVES = 15
BINS = 63
_FEWEST_OF_A_CLASS = 10
_BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Trees:
    """All nodes of all trees. A leaf is its own child.

    Attributes:
        roots: Rounds x outputs.
        children: For each node, where a row goes if it is up to the threshold, and if it is above.
        classes: Those that the trees know, or None in a regression.
    """

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray
    baseline: np.ndarray
    classes: np.ndarray | None

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, seed: int, rounds: int | None = None
    ) -> "Trees | None":
        """Without `rounds`, it stops early by itself. None if there is nothing to learn."""
        outputs, kind = 1, HistGradientBoostingRegressor
        if y.dtype.kind != "f":
            is_common = np.bincount(y)[y] >= _FEWEST_OF_A_CLASS
            x, y, kind = x[is_common], y[is_common], HistGradientBoostingClassifier
            outputs = count if (count := len(np.unique(y))) > 2 else 1
        if len(np.unique(y)) < 2:
            return None
        most = min(MAX_ROUNDS, MAX_TREES // outputs)
        model = kind(
            max_iter=rounds or most,
            learning_rate=0.1 * (MAX_ROUNDS / most) ** 0.5,
            max_leaf_nodes=LEAVES,
            max_bins=BINS,
            max_features=0.5,
            l2_regularization=1.0,
            early_stopping=rounds is None,
            validation_fraction=0.15,
            n_iter_no_change=8,
            random_state=seed,
        )
        return cls.of(model.fit(x, y))

    @classmethod
    def of(cls, model: Any) -> "Trees":
        rounds, baseline = compat.boosted_trees(model)
        trees = [tree for own in rounds for tree in own]
        sizes, nodes = [len(tree) for tree in trees], np.concatenate(trees)
        roots = np.cumsum([0, *sizes[:-1]])
        children = (
            np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
        )
        return cls(
            roots.reshape(len(rounds), -1),
            nodes["feature_idx"].astype(np.int64),
            nodes["num_threshold"].astype(np.float64),
            np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], children),
            nodes["value"].astype(np.float32),
            baseline.astype(np.float32).ravel(),
            getattr(model, "classes_", None),
        )

    def __call__(self, x: np.ndarray, num_classes: int) -> np.ndarray:
        """Values, or a probability for each class."""
        starts = range(0, len(x), _BLOCK_ROWS)
        sums = np.concatenate([self._sums(x[start : start + _BLOCK_ROWS]) for start in starts])
        if self.classes is None:
            return sums[:, 0]
        chances = np.zeros((len(x), num_classes), np.float32)
        chances[:, self.classes] = softmax(
            np.pad(sums, ((0, 0), (int(sums.shape[1] == 1), 0))), axis=1
        )
        return chances

    def _sums(self, x: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(x.T, np.float64)
        sums = np.repeat(self.baseline[:, None], len(x), axis=1)
        for (_, output), root in np.ndenumerate(self.roots):
            sums[output] += self._value_under(root, columns)
        return sums.T

    def _value_under(self, node: int, columns: np.ndarray) -> np.ndarray:
        """Every row takes every split, since whole columns are far quicker than paths by row."""
        left, right = self.children[node].tolist()
        if left == node:
            return self.values[node]
        low, high = self._value_under(left, columns), self._value_under(right, columns)
        return low + (columns[self.features[node]] > self.thresholds[node]) * (high - low)
