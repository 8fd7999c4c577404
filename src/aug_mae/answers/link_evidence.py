"""Likely targets for each source, and what speaks for each such pair."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.answers import search
from aug_mae.answers.link_graph import LinkGraph
from aug_mae.answers.walks import Walks, entries, largest
from aug_mae.arrays import Matrix, main_axes, one_hot
from aug_mae.features.sources import spectral

RANKS = (16, 64, 256)  # The last is for a graph on which the walks are exact.
CONTENT_WIDTH = 64
LISTED = 40  # Candidates from each kind of evidence.
_BLOCK_LISTED = 4096 * 10  # Each candidate of a block takes a few kilobytes.


class Evidence:
    """Walks, a low-rank adjacency, embeddings, degrees and kinds.

    A node with no edge takes all but its embedding from the nodes that stand in for it.
    Candidates are given as places among the `targets`.

    Args:
        content: The nodes' embeddings, if they have features.
        targets: The nodes that may be suggested.
    """

    def __init__(
        self, graph: LinkGraph, content: np.ndarray | None, targets: np.ndarray, is_exact: bool
    ) -> None:
        self.graph, self.targets, self.is_exact = graph, targets, is_exact
        self.walks, self.taken = Walks(graph, targets, is_exact), graph.taken[:, targets]
        self.degrees, size = graph.stand_ins @ graph.degrees, len(graph.kinds)
        self.popular = np.argsort(-graph.degrees[targets], stable=True)

        self.ranks = RANKS if is_exact else RANKS[:-1]
        count = int(np.clip(size // 8, 1, self.ranks[-1]))
        values, vectors = spectral.leading_eigenvectors(
            spectral.regularised(graph.adjacency), count
        )
        self.spectral = graph.stand_ins @ (
            vectors * np.sqrt(values.clip(0) * size).astype(np.float32)
        )
        self.of_targets = (
            self.spectral[targets] * np.sqrt(self.degrees + self.degrees.mean())[targets, None]
        )
        self.lengths = np.linalg.norm(self.of_targets, axis=1).clip(1e-12)
        self.content = np.zeros((size, 1), np.float32)
        if content is not None:
            center, axes = main_axes(content, CONTENT_WIDTH)
            self.content = normalize(content @ axes - center @ axes)
        self.around = normalize(graph.stand_ins @ (graph.adjacency @ self.content))
        members = one_hot(graph.kinds, graph.kinds.max() + 1)
        self.mixing = np.log(
            normalize((members.T @ graph.adjacency @ members).toarray(), "l1") + 1e-3
        )

    def block_size(self, listed: int) -> int:
        return max(1, min(self.walks.block_size, _BLOCK_LISTED // listed))

    def __call__(
        self, sources: np.ndarray, listed: int = LISTED, is_allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Candidates with -1 for a gap (sources x n), and their evidence (sources x n x parts).

        Those that `is_allowed` flags are listed besides, so that all are judged alike.
        """
        taken, walks = self.taken[sources], self.walks(sources)
        signals = [_without(walk, taken) for walk in walks]
        if self.is_exact:
            signals.append(_without(self.spectral[sources] @ self.of_targets.T, taken))
        lists = [largest(signal, listed + 1) for signal in signals]
        lists += [self._nearest(sources, lists, listed), self.most_popular(sources, listed)]
        if is_allowed is not None:
            allowed = np.flatnonzero(is_allowed)
            own = [largest(signal[:, allowed], listed + 1) for signal in signals]
            lists += [np.where(found < 0, -1, allowed[found]) for found in own]
            lists.append(self.most_popular(sources, listed, is_allowed))
        candidates = np.sort(np.hstack(lists), axis=1)

        is_new = np.diff(candidates, prepend=-1) > 0
        is_new &= (self.targets[candidates] != sources[:, None]) & (entries(taken, candidates) == 0)
        order = (~is_new).argsort(1, stable=True)[:, : max(is_new.sum(1).max(), 1)]
        candidates = np.take_along_axis(np.where(is_new, candidates, -1), order, 1)
        walked = [entries(signal, candidates) for signal in signals[: len(walks)]]
        return candidates, self._parts(sources, candidates, walked)

    def _nearest(self, sources: np.ndarray, walked: list[np.ndarray], listed: int) -> np.ndarray:
        """By the embeddings. On a large graph, only for sources whose walks found nothing."""
        found = np.full((len(sources), min(listed // 2, len(self.targets))), -1)
        is_lost = (np.hstack(walked) >= 0).sum(1) == 0
        if self.content.any() and (asking := np.flatnonzero(self.is_exact | is_lost)).size:
            keys, own = self.popular[:50_000], sources[asking]
            wanted = self.around[own] + self.content[own] * (not self.graph.is_bipartite)
            found[asking] = keys[
                search.nearest(wanted, self.content[self.targets[keys]], listed // 2)[0]
            ]
        return found

    def most_popular(
        self, sources: np.ndarray, count: int, is_allowed: np.ndarray | None = None
    ) -> np.ndarray:
        """Those that are not linked yet, so that every source has enough candidates."""
        taken = self.taken[sources]
        popular = self.popular if is_allowed is None else self.popular[is_allowed[self.popular]]
        first = popular[: count + 1 + min(int(np.diff(taken.indptr).max()), 2000)]
        is_taken = (taken[:, first].toarray() != 0) | (self.targets[first] == sources[:, None])
        return first[is_taken.argsort(1, stable=True)[:, :count]]

    def _parts(
        self, sources: np.ndarray, places: np.ndarray, walked: list[np.ndarray]
    ) -> np.ndarray:
        def products(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            return (theirs @ own[:, :, None])[:, :, 0]

        candidates = self.targets[places]
        theirs = self.of_targets[places]
        own = self.spectral[sources]
        low_rank = [products(own[:, :rank], theirs[:, :, :rank]) for rank in self.ranks]
        signals = [np.where(places < 0, 0, signal.clip(0)) for signal in (*walked, *low_rank)]
        content, is_new = self.content[candidates], self.graph.degrees == 0
        parts = [
            *(np.log(s / s.max(1, keepdims=True).clip(1e-20) + 1e-2) for s in signals),
            np.log(walked[0] + 1e-3),
            low_rank[-1]
            / self.lengths[places]
            / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12),
            products(self.content[sources], content),
            products(self.around[sources], content),
            np.log1p(self.degrees[candidates]),
            np.log1p(self.degrees[sources, None]),
            is_new[candidates],
            is_new[sources, None],
            self.mixing[self.graph.kinds[sources, None], self.graph.kinds[candidates]],
        ]
        return np.stack(np.broadcast_arrays(*parts), axis=2, dtype=np.float32)


def _without(signal: Matrix, taken: sp.csr_array) -> Matrix:
    if not isinstance(signal, np.ndarray):
        return (signal - signal * taken).tocsr()
    signal[taken.nonzero()] = 0
    return signal
