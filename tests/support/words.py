"""Generated bags of words."""

import numpy as np
import scipy.sparse as sp


def random_words(nodes, topics=1, seed=0):
    """Eight words a node, some far more common than others, all from one of `topics` lists."""
    rng, chances = np.random.default_rng(seed), 1 / np.arange(5, 505)
    words = rng.choice(500, (nodes, 8), p=chances / chances.sum())
    words += 500 * rng.integers(topics, size=(nodes, 1))
    rows = np.repeat(np.arange(nodes), 8)
    return sp.csr_array((np.ones(words.size, np.float32), (rows, words.ravel())))
