"""How well k-means on the embeddings recovers the classes."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import normalize

MAX_FITTED_ROWS = 50_000


def cluster(z: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """The best of ten k-means runs on unit-length rows, fitted on a sample if there are many."""
    size = z.shape[0]
    sample = np.random.default_rng(seed).permutation(size)[:MAX_FITTED_ROWS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than clusters.
        fitted = KMeans(clusters, n_init=10, random_state=seed).fit(normalize(z[sample]))
    blocks = (z[start : start + MAX_FITTED_ROWS] for start in range(0, size, MAX_FITTED_ROWS))
    return np.concatenate([fitted.predict(normalize(block)) for block in blocks])


def clustering_scores(clusters: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return {
        "nmi": float(normalized_mutual_info_score(labels, clusters)),
        "ari": float(adjusted_rand_score(labels, clusters)),
    }
