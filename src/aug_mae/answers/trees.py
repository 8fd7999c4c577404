"""Boosted trees as plain arrays, which a checkpoint holds with no pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from aug_mae import compat
from aug_mae.arrays import row_blocks

MAX_TREES = 400  # Several classes need a tree each a round, and get fewer and larger steps.
MAX_ROUNDS = 150
LEAVES = 15
BINS = 63
_FEWEST_OF_A_CLASS = 10


@dataclass(frozen=True, eq=False)
class Trees:
    """All nodes of all trees. A leaf is its own child, so every row takes `depth` steps.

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
    depth: int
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
            int(nodes["depth"].max()),
            getattr(model, "classes_", None),
        )

    def __call__(self, x: np.ndarray, num_classes: int) -> np.ndarray:
        """Values, or a probability for each class."""
        blocks = row_blocks(len(x), 16 * self.roots.size)
        sums = np.concatenate([self._sums(torch.from_numpy(x[rows])) for rows in blocks])
        if self.classes is None:
            return sums[:, 0]
        chances = np.zeros((len(x), num_classes), np.float32)
        chances[:, self.classes] = softmax(
            np.pad(sums, ((0, 0), (int(sums.shape[1] == 1), 0))), axis=1
        )
        return chances

    def _sums(self, x: torch.Tensor) -> np.ndarray:
        features, thresholds, children = map(
            torch.from_numpy, (self.features, self.thresholds, self.children)
        )
        nodes = torch.from_numpy(self.roots).view(1, -1).expand(len(x), -1)
        for _ in range(self.depth):
            nodes = children.take(
                2 * nodes + (x.gather(1, features.take(nodes)) > thresholds.take(nodes))
            )
        return self.values[nodes.numpy()].reshape(len(x), *self.roots.shape).sum(1) + self.baseline
