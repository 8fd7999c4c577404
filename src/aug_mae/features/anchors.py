"""Keeping a grown graph's positions facing the same way as those that a model was trained on."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import orthogonal_procrustes

from aug_mae.features import spectral

_COUNT = 2048


@dataclass(frozen=True, eq=False)
class Anchors:
    """The keys of some nodes, and their positions."""

    keys: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, positions: np.ndarray, keys: np.ndarray) -> "Anchors":
        placed = np.flatnonzero(np.einsum("ij,ij->i", positions, positions))
        chosen = placed[keys[placed].argsort()[:_COUNT]]
        return cls(keys[chosen], positions[chosen])

    def positions(self, adjacency: sp.csr_array, keys: np.ndarray) -> np.ndarray:
        """Found anew, and rotated onto ours. A direction that no anchor has stays as it is."""
        found = spectral.positions(adjacency, self.rows.shape[1])
        _, now, before = np.intersect1d(keys, self.keys, return_indices=True)
        stay = 1e-4 * np.eye(found.shape[1])
        pair = (np.vstack([rows, stay]) for rows in (found[now], self.rows[before]))
        return found @ orthogonal_procrustes(*pair)[0].astype(np.float32)
