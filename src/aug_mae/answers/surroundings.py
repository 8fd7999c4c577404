"""The table that the trees read: a node's columns, its neighbours', and their known labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import one_hot
from aug_mae.features.fingerprints import node_keys
from aug_mae.features.sources.degrees import averaging
from aug_mae.features.sources.spectral import symmetric
from aug_mae.splits import is_known

LABEL_FOLDS = 5
MEANS = 16  # How many of the first columns are also averaged over the neighbours.
EXTREMES = 8  # And how many get their least and largest value there.


@dataclass(eq=False)
class Surroundings:
    """Of each example: its embedding, its own columns and, if it is a node, its edges.

    Attributes:
        digests: A hash of each example's id, which is the same once the graph has grown.
    """

    z: np.ndarray
    columns: np.ndarray
    adjacency: sp.csr_array | None
    digests: np.ndarray

    @cached_property
    def keys(self) -> np.ndarray:
        return node_keys(self.digests)

    @cached_property
    def _mean(self) -> sp.csr_array:
        assert self.adjacency is not None
        return averaging(symmetric(self.adjacency))

    @cached_property
    def _degrees(self) -> np.ndarray:
        assert self.adjacency is not None
        totals = np.column_stack([self.adjacency.sum(axis) for axis in (1, 0)]).astype(np.float32)
        return np.hstack([totals, self._mean @ np.log1p(totals[:, :1])])

    @cached_property
    def _first_columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.columns[:, :MEANS])

    def table(self, rows: np.ndarray) -> np.ndarray:
        if self.adjacency is None:
            return self.columns[rows]
        mean = self._mean[rows]
        has_edges, values = np.diff(mean.indptr) > 0, self.columns[:, :EXTREMES][mean.indices]
        extremes = np.zeros((2, len(rows), values.shape[1]), np.float32)
        for out, extreme in zip(extremes, (np.minimum, np.maximum), strict=True):
            out[has_edges] = extreme.reduceat(values, mean.indptr[:-1][has_edges])
        parts = [self.columns[rows], self._degrees[rows], mean @ self._first_columns, *extremes]
        return np.hstack(parts, dtype=np.float32)

    def labels_around(self, labels: np.ndarray, num_classes: int) -> np.ndarray:
        """At one and two hops: how much of the neighbourhood is known, and its mean label.

        A node sees no label of its own fold, so never its own, even by a walk that returns.
        """
        if self.adjacency is None:
            return np.empty((len(labels), 0), np.float32)
        known = is_known(labels)
        if num_classes:
            values = one_hot(labels, num_classes).toarray()[:, int(num_classes == 2) :]
        else:  # Centred, so that a node with no known neighbour gets a middling value.
            values = np.where(known, labels - (np.nanmean(labels) if known.any() else 0), 0)[
                :, None
            ]
        values = np.hstack([known[:, None], values], dtype=np.float32)
        folds = np.where(known, self.keys % LABEL_FOLDS, LABEL_FOLDS)
        found = np.empty((len(labels), 2, values.shape[1]), np.float32)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            near = self._mean @ (values * (folds != fold)[:, None])
            found[rows] = np.stack([near[rows], self._mean[rows] @ near], axis=1)
        found[..., 1:] /= found[..., :1].clip(1e-12)
        found[known, :, 0] *= LABEL_FOLDS / (LABEL_FOLDS - 1)
        return found.reshape(len(labels), -1)
