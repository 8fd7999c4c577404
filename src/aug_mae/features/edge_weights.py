"""Edge weights that mislead: a long tail, where a few edges outweigh all others, or distances."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import sample_rows
from aug_mae.features import defaults

_COMPARED_NODES = 300
_CLEAR_SKEW = 0.1  # Random weights among 20 nodes or more stay under it.


def have_long_tail(adjacency: sp.csr_array) -> bool:
    if adjacency.dtype == bool or not adjacency.nnz:
        return False
    median, heavy = np.percentile(adjacency.data, [50, 99])
    return bool(heavy > defaults.LONG_TAIL * median)


def are_distances(complete: sp.csr_array) -> bool:
    """Centred, a table of similarities has large positive eigenvalues. Distances have negative."""
    nodes = sample_rows(complete.shape[0], _COMPARED_NODES)
    table = complete[nodes][:, nodes].toarray().astype(float)
    np.fill_diagonal(table, table.sum(1) / (len(table) - 1))
    table -= table.mean(0) + table.mean(1)[:, None] - table.mean()
    return bool(np.trace(table @ table @ table) < -_CLEAR_SKEW * np.square(table).sum() ** 1.5)


def damped(adjacency: sp.csr_array) -> sp.csr_array:
    """`log2(1 + weight)`, which leaves a weight of 1 as it is."""
    return adjacency.log1p() / np.float32(np.log(2))


def log_totals(adjacency: sp.csr_array, is_directed: bool) -> np.ndarray:
    """What damping hides: each node's whole weight, coming in and perhaps going out."""
    return np.log1p(np.column_stack([adjacency.sum(axis) for axis in (1, 0)[: 1 + is_directed]]))
