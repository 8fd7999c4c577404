"""Groups of like embeddings, and the columns that set each group apart."""

import warnings
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.preprocessing import normalize

from aug_mae.arrays import Matrix, as_dense, main_axes, one_hot, row_blocks, sample_rows

COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)
WIDTH = 64
TRAITS = 3
MIN_EFFECT = 0.1  # In standard deviations, beyond chance.
_FITTED_ROWS = 20_000
_COMPARED_ROWS = 2000


def cluster(z: np.ndarray, kinds: np.ndarray | None, count: int | None, seed: int) -> np.ndarray:
    """k-means on centred rows of unit length. The largest group is 0.

    Without `count`, the silhouette chooses. Each kind has its own centre, or the groups would
    only repeat the kinds.
    """
    kinds = np.zeros(len(z), int) if kinds is None else kinds
    members = normalize(sp.csr_array(one_hot(kinds, kinds.max() + 1).T), "l1")
    axes = main_axes(z, WIDTH)[1]
    rows = np.concatenate([z[block] @ axes for block in row_blocks(*z.shape)])
    rows = normalize(rows - (members @ rows)[kinds])
    sample = rows[sample_rows(len(rows), max(_FITTED_ROWS, 10 * (count or 0)))]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Of equal rows.
        count = count or _best_count(rows[sample_rows(len(rows), _COMPARED_ROWS)], seed)
        groups = KMeans(count, n_init=3, random_state=seed).fit(sample).predict(rows)
    return (-np.bincount(groups)).argsort(stable=True).argsort()[groups]


def _best_count(rows: np.ndarray, seed: int) -> int:
    distances = pairwise_distances(rows)

    def silhouette(count: int) -> float:
        groups = KMeans(count, n_init=2, random_state=seed).fit_predict(rows)
        return silhouette_score(distances, groups, metric="precomputed") if groups.any() else -1

    return max((count for count in COUNTS if 2 * count <= len(rows)), key=silhouette, default=1)


def traits(
    groups: np.ndarray,
    kinds: np.ndarray,
    values: Matrix,
    meanings: list[tuple[str, str]],
    count: int,
) -> Iterator[list[str]]:
    """For each group, the features in which it differs most from the other rows of their kind."""
    effects = np.zeros((count, values.shape[1]))
    for rows in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
        own, members = values[rows], sp.csr_array(one_hot(groups[rows], count).T)
        sizes, sums = members.sum(1)[:, None], as_dense(members @ own).astype(float)
        mean = sums.sum(0) / len(rows)
        spread = np.sqrt(((own * own).sum(0) / len(rows) - mean**2).clip(1e-6))
        gaps = sums / sizes.clip(1) - (sums.sum(0) - sums) / (len(rows) - sizes).clip(1)
        # Less what chance gives to a small group.
        chance = 2 / np.sqrt(np.minimum(sizes, len(rows) - sizes).clip(1e-9))
        effects += np.sign(gaps) * (np.abs(gaps) / spread - chance).clip(0)
    has_low = np.array([bool(low) for _, low in meanings])
    for own in np.where((effects > 0) | has_low, effects, 0):
        best = np.argsort(-np.abs(own), stable=True)[:TRAITS]
        yield [meanings[i][int(own[i] < 0)] for i in best if abs(own[i]) >= MIN_EFFECT]
