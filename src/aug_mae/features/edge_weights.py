"""Telling distances from similarities, and the log weights that some stored models read."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import sample_rows

_COMPLETE = 0.9  # The share of all pairs from which a graph counts as complete.
_FEWEST_NODES = 20
_COMPARED_NODES = 300
_CLEAR_SKEW = 0.1  # Random weights among 20 nodes or more stay under it.


def is_complete(adjacency: sp.csr_array, offsets: np.ndarray | None = None) -> bool:
    """As a table of correlations or of distances is, in which only the values say anything."""
    sizes = np.array([adjacency.shape[0]]) if offsets is None else np.diff(offsets)
    return sizes.mean() >= _FEWEST_NODES and adjacency.nnz >= _COMPLETE * sizes.dot(sizes - 1.0)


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
