"""Keeping a grown graph's positions facing the same way as those that a model was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orthogonal_procrustes

from aug_mae.features.reducers import Condenser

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

    def aligned(self, found: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """New positions, rotated onto ours. A direction that no anchor has stays as it is."""
        _, now, before = np.intersect1d(keys, self.keys, return_indices=True)
        stay = 1e-2 * np.eye(found.shape[1])
        pair = (np.vstack([rows, stay]) for rows in (found[now], self.rows[before]))
        return found @ orthogonal_procrustes(*pair)[0].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Placement:
    """Positions of any kind as inputs, which stay the same for the nodes of a known graph."""

    anchors: Anchors
    scaling: Condenser

    @classmethod
    def fit(cls, positions: np.ndarray, keys: np.ndarray, share: float) -> "Placement":
        return cls(Anchors.of(positions, keys), Condenser.centring(positions).times(share))

    @property
    def width(self) -> int:
        return len(self.scaling.center)

    def __call__(self, found: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.scaling(self.anchors.aligned(found, keys))
