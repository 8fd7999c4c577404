"""Rotating a grown graph's eigenvectors onto those that a model was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orthogonal_procrustes

from aug_mae.features import defaults


@dataclass(frozen=True, eq=False)
class Anchors:
    """The keys of some nodes, and their rows when the model was fitted."""

    keys: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, keys: np.ndarray) -> "Anchors":
        nonzero = np.flatnonzero(np.einsum("ij,ij->i", rows, rows))
        chosen = nonzero[keys[nonzero].argsort()[: defaults.ANCHOR_COUNT]]
        return cls(keys[chosen], rows[chosen])

    def aligned(self, found: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """By orthogonal Procrustes. A direction that no anchor has stays as it is."""
        _, now, before = np.intersect1d(keys, self.keys, return_indices=True)
        stay = 1e-2 * np.eye(found.shape[1])
        pair = (np.vstack([rows, stay]) for rows in (found[now], self.rows[before]))
        return found @ orthogonal_procrustes(*pair)[0].astype(np.float32)
