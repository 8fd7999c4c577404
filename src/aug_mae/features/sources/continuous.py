"""A collection's continuous columns, which summaries describe better than WL labels do."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense, sample_rows, take_columns
from aug_mae.features import defaults
from aug_mae.features.sources.degrees import profile_moments

_SAMPLED_ROWS = 2000


def are_continuous(features: Matrix) -> np.ndarray:
    """For each scaled column, whether it is centred and has many values."""
    rows = features[sample_rows(features.shape[0], _SAMPLED_ROWS)]
    found = as_dense(rows.min(axis=0)).ravel() < 0
    ordered = np.sort(as_dense(take_columns(rows, found)), axis=0)
    found[found] = np.count_nonzero(np.diff(ordered, axis=0), axis=0) >= defaults.MAX_LEVELS
    return found


def are_continuous_on(edge_attr: np.ndarray | None) -> np.ndarray | None:
    return are_continuous(edge_attr) if edge_attr is not None and len(edge_attr) else None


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


def edge_summaries(
    adjacency: sp.csr_array,
    edge_attr: np.ndarray | None,
    is_number: np.ndarray | None,
    offsets: np.ndarray,
) -> np.ndarray:
    """For each graph, the mean, deviation and extremes of its edges' log weights and numbers."""
    values = np.empty((adjacency.nnz, 0))
    if edge_attr is not None and is_number is not None:
        values = edge_attr[:, is_number]
    if adjacency.dtype != bool:
        values = np.column_stack([np.log(adjacency.data), values])
    bounds = adjacency.indptr[offsets]
    has_edges, found = np.diff(bounds) > 0, np.zeros((len(offsets) - 1, 4 * values.shape[1]), "f4")
    if has_edges.any():
        bounds = np.unique(bounds)
        extremes = (op.reduceat(values, bounds[:-1]) for op in (np.minimum, np.maximum))
        found[has_edges] = np.hstack([profile_moments(values.astype(float), bounds), *extremes])
    return found
