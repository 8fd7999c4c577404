"""What counting edges says about a node, and about a graph."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.arrays import one_hot, row_blocks
from aug_mae.memory import new_table


def averaging(adjacency: sp.csr_array) -> sp.csr_array:
    """The matrix whose product gives each node its neighbours' mean, or zero if it has none."""
    return normalize(adjacency.astype(np.float32), "l1")


def neighbour_means(adjacency: sp.csr_array, values: np.ndarray) -> np.ndarray:
    """The product with `averaging`, in a table that lies on disk if it is large."""
    out = new_table(*values.shape)
    for rows in row_blocks(*out.shape):
        out[rows] = averaging(adjacency[rows]) @ values
    return out


def degree_profile(adjacency: sp.csr_array) -> np.ndarray:
    """The log degree, its mean and spread over the neighbours, and three views from further out."""
    degree = adjacency.sum(1).astype(np.float32)
    logs, divisor = np.log1p(degree), np.where(degree > 0, degree, 1)
    mean = adjacency @ logs / divisor
    spread = np.sqrt((adjacency @ logs**2 / divisor - mean**2).round(5).clip(0))
    further = [np.log1p(adjacency @ degree), np.log1p(adjacency @ (1 / divisor))]
    return np.stack([logs, mean, spread, *further, adjacency @ mean / divisor], axis=1)


def profile_moments(profile: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each column's mean over a graph's nodes, and then its deviation."""
    starts, sizes = offsets[:-1], np.diff(offsets)
    means = np.add.reduceat(profile, starts) / sizes[:, None]
    squares = np.square(profile - np.repeat(means, sizes, axis=0))
    return np.hstack([means, np.sqrt(np.add.reduceat(squares, starts) / sizes[:, None])])


def log_degree_one_hot(adjacency: sp.csr_array) -> sp.csr_array:
    """One-hot: each degree up to 16, and from there on four classes for each doubling."""
    degree = np.diff(adjacency.indptr)
    classes = np.where(degree <= 16, degree, 4 * np.log2(degree.clip(1)))
    return one_hot(classes.astype(np.int64).clip(max=47), 48)


def graph_sizes(adjacency: sp.csr_array, offsets: np.ndarray) -> np.ndarray:
    """Nodes and edges, as roots and as logs, which the WL counts lose as they are scaled."""
    counts = np.stack([np.diff(offsets), np.diff(adjacency.indptr[offsets])], 1)
    return np.hstack([np.sqrt(counts), np.log1p(counts)])
