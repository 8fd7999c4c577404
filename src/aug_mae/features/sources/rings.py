"""The short rings near each node, which neither message passing nor WL labels can see."""

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import row_blocks
from aug_mae.features.sources.spectral import symmetric

MAX_DEGREE = 8  # Walks through busier nodes would multiply beyond any bound.


def ring_counts(adjacency: sp.csr_array) -> np.ndarray:
    """For the lengths 3 to 6, the pairs of walks from each node that meet after so many steps.

    A walk never turns straight back, so two can only meet around a ring, and a tree has none.
    They ignore direction and weight, and avoid nodes with more than `MAX_DEGREE` neighbours.
    """
    edges = symmetric(adjacency != 0).astype(np.float32)
    allowed = sp.diags_array(edges.sum(1) <= MAX_DEGREE, dtype=np.float32)
    edges = sp.csr_array(allowed @ edges @ allowed)
    degrees = edges.sum(1)
    there_and_back = sp.diags_array(degrees, format="csr")
    last_step_back = sp.csr_array(edges * (degrees - 1))

    counts = np.empty((len(degrees), 4), np.float32)
    for rows in row_blocks(len(degrees), MAX_DEGREE**3):
        one = edges[rows]
        two = one @ edges - there_and_back[rows]
        three = two @ edges - last_step_back[rows]
        meetings = [one * two, two * two - two, two * three, three * three - three]
        counts[rows] = np.stack([pairs.sum(1) for pairs in meetings], axis=1) / 2
    return counts
