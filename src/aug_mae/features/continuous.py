"""A collection's continuous columns, whose ranges describe a graph better than their patterns."""

import numpy as np

from aug_mae.arrays import Matrix, as_dense, sample_rows

_MOST_LEVELS, _SAMPLED_ROWS = 64, 2000  # Atomic numbers, say, have fewer.


def are_continuous(features: Matrix) -> np.ndarray:
    """For each scaled column, whether it is centred and has many values."""
    rows = features[sample_rows(features.shape[0], _SAMPLED_ROWS)]
    found = as_dense(rows.min(axis=0)).ravel() < 0
    ordered = np.sort(as_dense(rows[:, np.flatnonzero(found)]), axis=0)
    found[found] = np.count_nonzero(np.diff(ordered, axis=0), axis=0) >= _MOST_LEVELS
    return found


def without(features: Matrix, is_continuous: np.ndarray) -> Matrix | None:
    """The other columns, if there are any."""
    return None if is_continuous.all() else features[:, np.flatnonzero(~is_continuous)]


def ranges(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each column's mean, least and largest value over the nodes of each graph."""
    sums, least, most = (op.reduceat(rows, starts) for op in (np.add, np.minimum, np.maximum))
    return np.hstack([sums / np.diff(starts, append=len(rows))[:, None].astype("f4"), least, most])
