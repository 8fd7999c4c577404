"""The sides of a graph whose edges run between groups, as between buyers and sellers."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.features.sources.spectral import symmetric

_WIDTH = 8
_STEPS = 30
_MOMENTUM = 0.8


def relaxed_max_cut(adjacency: sp.csr_array, keys: np.ndarray) -> np.ndarray:
    """Rows of unit length, each turned away from its neighbours'.

    They start from the bits of the nodes' keys, so in the same place once the graph has grown.
    """
    matrix = symmetric(adjacency).astype(np.float32)
    rows = (keys[:, None] >> 7 * np.arange(_WIDTH) & 127).astype(np.float32) - 63.5
    rows = previous = normalize(rows * (matrix.sum(1) > 0)[:, None])
    for _ in range(_STEPS):
        step = _MOMENTUM * (rows - previous) - normalize(matrix @ rows)
        rows, previous = normalize(rows + step), rows
    return rows
