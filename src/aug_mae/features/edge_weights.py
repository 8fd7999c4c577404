"""Edge weights with a long tail, such as amounts or counts, where a few edges drown all others."""

import numpy as np
import scipy.sparse as sp

_LONG_TAIL = 10  # The heaviest hundredth of the edges weigh over this many medians.


def have_long_tail(adjacency: sp.csr_array) -> bool:
    if adjacency.dtype == bool or not adjacency.nnz:
        return False
    median, heavy = np.percentile(adjacency.data, [50, 99])
    return bool(heavy > _LONG_TAIL * median)


def damped(adjacency: sp.csr_array) -> sp.csr_array:
    """`log2(1 + weight)`, which leaves a weight of 1 as it is."""
    return adjacency.log1p() / np.float32(np.log(2))


def log_totals(adjacency: sp.csr_array, is_directed: bool) -> np.ndarray:
    """What damping hides: each node's whole weight, coming in and perhaps going out."""
    return np.log1p(np.column_stack([adjacency.sum(axis) for axis in (1, 0)[: 1 + is_directed]]))
