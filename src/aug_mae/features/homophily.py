"""What a graph's features have in common: along its edges, and among their own columns."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler, normalize

from aug_mae.arrays import Matrix, as_dense, row_blocks, sample_rows
from aug_mae.features import defaults


def feature_homophily(
    features: np.ndarray, adjacency: sp.csr_array, blank: np.ndarray | None = None
) -> float:
    """The mean cosine between linked nodes, from 0 for that between any two up to 1.

    Under a rare flag, most nodes are alike by chance. Rows that are `blank` do not count at all.
    """
    is_filled = np.ones(len(features), bool)
    if blank is not None:
        for block in row_blocks(*features.shape):
            is_filled[block] = (features[block] != blank).any(1)
    rows = np.flatnonzero(is_filled)[sample_rows(int(is_filled.sum()), 20_000)]
    neighbours = adjacency[rows].astype(np.float32)
    neighbours.data *= is_filled[neighbours.indices]
    has_edges = np.diff(neighbours.indptr) > 0
    is_compared = (neighbours.sum(1) > 0) | ~has_edges
    if not is_compared.any():
        return 0.0
    neighbours = normalize(neighbours, "l1")
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
    neighbours.data /= lengths.clip(1e-12)[neighbours.indices]
    own = normalize(features[rows])
    linked = (own * (neighbours @ features)).sum(1)[is_compared].mean()
    chance = np.square(own.mean(0)).sum() * has_edges[is_compared].mean()
    return float((linked - chance) / max(1 - chance, 1e-6))


def are_uncorrelated(rows: Matrix) -> bool:
    """Whether the squared covariances between columns are slight beside their squared variances.

    Each square is a product of estimates from two halves of the rows, so chance adds nothing to it.
    All pairs of columns are summed through the rows' dot products, which are far fewer.
    """
    first, second = rows[::2], rows[1::2]
    products = as_dense(first @ second.T).astype(np.float64)
    products -= products.mean(0)
    products -= products.mean(1, keepdims=True)
    variances = [StandardScaler(with_mean=False).fit(half).var_ for half in (first, second)]
    limit = (1 + defaults.MIN_WORD_CORRELATION) * np.dot(*variances)
    return bool(np.square(products).mean() <= limit)
