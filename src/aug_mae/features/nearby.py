"""The neighbours' mean of a table's columns.

The hops learn to keep what predicts a node's own features, and lose the rest. A label may depend
on just that rest, such as the mean age of a person's friends.
"""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import sample_rows, take_columns
from aug_mae.features.columns.components import relative_sizes
from aug_mae.features.reducers import FEW_COLUMNS, Condenser, width_of
from aug_mae.features.sources.degrees import averaging

_WIDTH_OF_FEW, _WIDTH_OF_MANY, _FITTED_ROWS = 32, 16, 20_000


def fit(adjacency: sp.csr_array, features: np.ndarray, is_fact: np.ndarray) -> Condenser | None:
    """For the columns `is_fact`, unless they are principal components, which the hops do keep."""
    if not is_fact.any():
        return None
    rows, are_few = sample_rows(len(features), _FITTED_ROWS), is_fact.sum() <= FEW_COLUMNS
    if are_few and (relative_sizes(take_columns(features[rows], is_fact)) < 1).any():
        return None
    width = _WIDTH_OF_FEW if are_few else _WIDTH_OF_MANY
    fitted = Condenser.fit(averaging(adjacency[rows]) @ features, width, 0, is_fact)
    return fitted.times((width_of(fitted) / len(is_fact)) ** 0.5)  # Each as loud as a feature.
