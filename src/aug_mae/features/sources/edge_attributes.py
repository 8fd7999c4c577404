"""What a node's edges say where relations cannot: in many categories, or in continuous values."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from aug_mae.features.columns.values import means_each_way
from aug_mae.features.sources import continuous, spectral

MAX_NUMBERS = 4  # The first continuous attributes, which the cheap references read.
_MAX_NODES = 10**6  # The singular vectors' tables are all in memory.


def category_shares(
    adjacency: sp.csr_array, edge_attr: np.ndarray, is_directed: bool
) -> np.ndarray:
    """The root of each category's share, which lifts the rare ones."""
    return np.sqrt(np.hstack(means_each_way(edge_attr, adjacency, is_directed)).clip(0))


def number_columns(adjacency: sp.csr_array, edge_attr: np.ndarray) -> list[int]:
    """The continuous columns that are worth a spectral embedding."""
    if adjacency.shape[0] > _MAX_NODES or not len(edge_attr):
        return []
    return np.flatnonzero(continuous.are_continuous(edge_attr))[:MAX_NUMBERS].tolist()


def embedding(adjacency: sp.csr_array, values: np.ndarray, count: int) -> np.ndarray:
    """Alike for nodes that have like values with the same others, such as correlations."""
    return spectral.faded(*_singular(adjacency, values, count), count)


def _singular(
    adjacency: sp.csr_array, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Not eigenvectors, since a high value may mean near, or else far."""
    matrix = sp.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape)
    matrix = matrix + matrix.T
    totals = abs(matrix).sum(1)
    scale = sp.diags_array((totals + totals.mean() + 1e-6) ** -0.5)
    count = min(count, len(totals))
    vectors, lengths, _ = randomized_svd(scale @ matrix @ scale, count, n_iter=15, random_state=0)
    return lengths, vectors
