"""Likely targets for each source, and what speaks for each such pair."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.answers import search
from aug_mae.arrays import main_axes
from aug_mae.features.sources import spectral

RANKS = (16, 64)
CONTENT_WIDTH = 64
# Entries that the walks from all sources may touch, and from one block of them.
_WORK = 3e8
_BLOCK_WORK = 2e7
_BLOCK_LISTED = 4096 * 40  # Each candidate of a block takes about a kilobyte.


class Evidence:
    """Walks of two and three steps, a spectral embedding, embeddings, degrees and kinds.

    Args:
        adjacency: Symmetric, with ones.
        content: The nodes' embeddings, if they have features.
        targets: The nodes that may be suggested.
        taken: The pairs that are not suggested: the edges, and perhaps more.
    """

    def __init__(
        self,
        adjacency: sp.csr_array,
        content: np.ndarray | None,
        kinds: np.ndarray,
        targets: np.ndarray,
        taken: sp.csr_array,
    ) -> None:
        self.taken = taken
        self.adjacency, self.kinds, self.targets = adjacency, kinds, targets
        size, self.degree = len(kinds), np.diff(adjacency.indptr).astype(np.float32)
        self.is_target = np.isin(np.arange(size), targets)
        self.reach = int(np.clip((_WORK / size) ** 0.5, 16, 1000))
        self.make_room_for(0)
        self.popular = targets[np.argsort(-self.degree[targets], stable=True)]

        # A walk from a hub goes on only to its least common neighbours.
        idf = adjacency @ sp.diags_array(1 / (1 + self.degree))
        steps = _as_matrix(_largest(idf, self.reach), size)
        self.step = (sp.diags_array(1 / self.degree.clip(1)) @ steps).tocsr()

        values, vectors = spectral.leading_eigenvectors(spectral.regularised(adjacency), RANKS[-1])
        self.spectral = vectors * np.sqrt(values.clip(0) * size).astype(np.float32)
        self.content = np.zeros((size, 1), np.float32)
        if content is not None:
            center, axes = main_axes(content, CONTENT_WIDTH)
            self.content = normalize(content @ axes - center @ axes)
        self.around = normalize(adjacency @ self.content)
        members = sp.csr_array((np.ones(size), (np.arange(size), kinds)))
        self.mixing = np.log(normalize((members.T @ adjacency @ members).toarray(), "l1") + 1e-3)

    def make_room_for(self, top: int) -> None:
        """Set how many candidates each kind of evidence puts forward."""
        self.listed = max(top, min(self.reach, 40))
        by_walks = np.clip(_BLOCK_WORK / min(self.reach**2, len(self.kinds)), 64, 4096)
        self.block_size = max(1, min(int(by_walks), _BLOCK_LISTED // self.listed))

    def __call__(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Candidates with -1 for a gap (sources x n), and their evidence (sources x n x parts)."""
        linked = self.taken[sources]
        two = self.step[sources] @ self.step
        three = _as_matrix(_largest(two, self.reach), two.shape[1], two) @ self.step
        idf = sp.diags_array(self.is_target * (1 + self.degree) ** -0.3)
        walks = [walk @ idf for walk in (two, three)]
        lists = [_largest(walk - walk * linked, self.listed + 1) for walk in walks]
        lists += [self._nearest(sources, lists), self.most_popular(sources)]
        candidates = np.sort(np.hstack(lists), axis=1)

        rows = np.broadcast_to(np.arange(len(sources))[:, None], candidates.shape)
        is_new = (np.diff(candidates, prepend=-1) > 0) & (candidates != sources[:, None])
        is_new &= _entries(linked, rows, candidates) == 0
        order = (~is_new).argsort(1, stable=True)[:, : max(is_new.sum(1).max(), 1)]
        candidates = np.take_along_axis(np.where(is_new, candidates, -1), order, 1)
        rows = rows[:, : candidates.shape[1]]
        walked = [_entries(walk, rows, candidates) for walk in (two, three)]
        return candidates, self._parts(sources, candidates, walked)

    def _nearest(self, sources: np.ndarray, walked: list[np.ndarray]) -> np.ndarray:
        """On a large graph, only for sources whose walks found few, if features can tell."""
        found = np.full((len(sources), min(self.listed, len(self.targets))), -1)
        is_small = len(self.kinds) * len(self.targets) <= search.EXACT_PAIRS / 4
        is_lost = (np.hstack(walked) >= 0).sum(1) == 0
        if (asking := np.flatnonzero(is_small | (is_lost & self.content.any()))).size:
            keys = self.targets if is_small else self.popular[:50_000]
            rows = search.nearest(
                self._position(sources[asking]), self._position(keys), self.listed
            )
            found[asking] = keys[rows[0]]
        return found

    def _position(self, nodes: np.ndarray) -> np.ndarray:
        return np.hstack([normalize(self.spectral[nodes]), self.content[nodes]])

    def most_popular(self, sources: np.ndarray) -> np.ndarray:
        """Those that are not linked yet, so that every source has enough candidates."""
        taken = self.taken[sources]
        first = self.popular[: self.listed + 1 + min(int(np.diff(taken.indptr).max()), 2000)]
        is_taken = (taken[:, first].toarray() != 0) | (first == sources[:, None])
        return first[is_taken.argsort(1, stable=True)[:, : self.listed]]

    def _parts(
        self, sources: np.ndarray, candidates: np.ndarray, walked: list[np.ndarray]
    ) -> np.ndarray:
        def products(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            return (theirs @ own[:, :, None])[:, :, 0]

        degree, spectral_rows = self.degree[candidates], self.spectral[candidates]
        signals = [*walked]
        for rank in RANKS:
            score = products(self.spectral[sources, :rank], spectral_rows[:, :, :rank])
            signals.append(score.clip(0) * np.sqrt(degree + self.degree.mean()))
        signals = [np.where(candidates < 0, 0, signal) for signal in signals]
        relative = [np.log(s / s.max(1, keepdims=True).clip(1e-20) + 1e-2) for s in signals]
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", spectral_rows, spectral_rows)).clip(1e-12)
        content = self.content[candidates]
        parts = [
            *relative,
            np.log(walked[0] * self.degree[sources, None] + 1e-3),
            products(normalize(self.spectral[sources]), spectral_rows) / lengths,
            products(self.content[sources], content),
            products(self.around[sources], content),
            np.log1p(degree),
            np.log1p(self.degree[sources, None]),
            self.mixing[self.kinds[sources, None], self.kinds[candidates]],
        ]
        return np.stack(np.broadcast_arrays(*parts), axis=2, dtype=np.float32)


def _largest(matrix: sp.csr_array, count: int) -> np.ndarray:
    """The columns of each row's `count` largest positive entries, and then -1."""
    matrix = matrix.tocsr()
    matrix.eliminate_zeros()
    lengths = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    # Positive floats sort as their bits do, so one sort of whole numbers orders every row.
    order = ((rows << 32) - matrix.data.astype(np.float32).view(np.int32)).argsort()
    rank = np.arange(len(rows)) - matrix.indptr[rows]
    found = np.full((len(lengths), min(count, max(lengths.max(), 1))), -1, matrix.indices.dtype)
    found[rows[rank < count], rank[rank < count]] = matrix.indices[order[rank < count]]
    return found


def _as_matrix(columns: np.ndarray, width: int, values: sp.csr_array | None = None) -> sp.csr_array:
    """With entries at the `columns` that `_largest` gave: ones, or those of `values`."""
    rows, places = np.nonzero(columns >= 0)
    chosen = columns[rows, places]
    ones = sp.csr_array((np.ones(len(rows), np.float32), (rows, chosen)), (len(columns), width))
    return ones if values is None else ones * values


def _entries(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sum_duplicates()
    return matrix[rows.ravel(), columns.ravel()].reshape(rows.shape)
