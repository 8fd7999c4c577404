"""Recognising principal components among columns of numbers.

Other columns are standardised, since each has its own unit. Components share one, and
standardising them gives the last, which are mostly noise, the variance of the first.
"""

import numpy as np

from aug_mae.arrays import Matrix, as_dense, sample_rows
from aug_mae.features.homophily import are_uncorrelated

_COMPARED_ROWS = 1000
_OFF_CENTRE = 0.25
_WIDEST_STEP = 3
_FAINT = 0.7
_FEWEST_FAINT = 8
_FAINTEST = 0.3


def relative_sizes(matrix: Matrix) -> np.ndarray:
    """The deviation that each column is to have: 1, or a component's own over the first's.

    Components are centred, their deviations fall in small steps, and they are uncorrelated.
    """
    rows = as_dense(matrix[sample_rows(matrix.shape[0], _COMPARED_ROWS)]).astype(np.float64)
    rows, sizes = np.nan_to_num(rows, copy=False), np.ones(matrix.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        spread = np.nan_to_num(rows.std(0), posinf=0)
        centred = np.flatnonzero(np.abs(rows.mean(0)) < _OFF_CENTRE * spread)
    falling = centred[np.argsort(-spread[centred], kind="stable")]
    is_step = spread[falling[:-1]] > _WIDEST_STEP * spread[falling[1:]]
    run = max(np.split(falling, np.flatnonzero(is_step) + 1), key=len)
    relative = spread[run] / spread[run[:1]]
    faint = run[relative < _FAINT]
    if len(faint) >= _FEWEST_FAINT and are_uncorrelated(rows[:, faint] / spread[faint]):
        sizes[run] = relative.clip(_FAINTEST)
    return sizes
