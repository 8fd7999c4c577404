"""A collection's continuous columns, which summaries describe better than patterns do."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense, sample_rows, take_columns

MOST_LEVELS, _SAMPLED_ROWS = 64, 2000  # Atomic numbers, say, have fewer.


def are_continuous(features: Matrix) -> np.ndarray:
    """For each scaled column, whether it is centred and has many values."""
    rows = features[sample_rows(features.shape[0], _SAMPLED_ROWS)]
    found = as_dense(rows.min(axis=0)).ravel() < 0
    ordered = np.sort(as_dense(take_columns(rows, found)), axis=0)
    found[found] = np.count_nonzero(np.diff(ordered, axis=0), axis=0) >= MOST_LEVELS
    return found


def without(features: Matrix, is_continuous: np.ndarray) -> Matrix | None:
    """The other columns, if there are any."""
    return None if is_continuous.all() else take_columns(features, ~is_continuous)


def summaries(rows: np.ndarray, adjacency: sp.csr_array, starts: np.ndarray) -> np.ndarray:
    """For each graph, each column's mean, least and largest value, and mean product along edges."""
    sums, least, most = (op.reduceat(rows, starts) for op in (np.add, np.minimum, np.maximum))
    means = sums / np.diff(starts, append=len(rows))[:, None]
    weights = np.add.reduceat(adjacency.sum(1), starts).astype(float).clip(1e-12)
    products = np.add.reduceat(rows * (adjacency @ rows), starts) / weights[:, None]
    return np.hstack([means, least, most, products], dtype=np.float32)
