"""The rows with the largest cosines: exactly in blocks or, where that costs more, by an index."""

import logging
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from aug_mae.arrays import main_axes
from aug_mae.progress import with_progress

log = logging.getLogger(__name__)

# Costs, in multiply-adds of the exact search. `benchmarks.speed.searching` measures both ways.
_PAIR_COST = 100  # Beside the rows' width, for choosing the largest.
_INDEXING_COST = 4_000_000
_LOOKUP_COST = 2_000_000
_BLOCK_PAIRS = 2**23
_BLOCK_FOUND = 2**16
_INDEX_WIDTH = 64
_SPARE = 3


def is_exact_cheaper(queries: int, keys: int, width: int, count: int) -> bool:
    by_index = keys * _INDEXING_COST + queries * _LOOKUP_COST * max(1, count / 12)
    return queries * keys * (width + _PAIR_COST) <= by_index


def nearest(
    queries: np.ndarray, keys: np.ndarray, count: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, `count` rows of `keys` and their cosines, the largest first."""
    count, keys = min(count, len(keys)), normalize(keys)
    found = np.empty((len(queries), count), np.int64)
    cosines = np.empty((len(queries), count), np.float32)
    is_exact = is_exact_cheaper(len(queries), len(keys), keys.shape[1], count)
    shortlist = None if is_exact else _Shortlist(keys, _SPARE * count, seed)
    size = max(64, _BLOCK_PAIRS // len(keys)) if is_exact else max(1, _BLOCK_FOUND // count)
    for start in with_progress(range(0, len(queries), size), "Searching"):
        block = slice(start, start + size)
        asked = torch.from_numpy(normalize(queries[block]))
        if shortlist is None:
            cosines[block], found[block] = (asked @ torch.from_numpy(keys).T).topk(count)
        else:
            rows = shortlist(asked.numpy())
            exact = (torch.from_numpy(keys[rows]) @ asked[:, :, None])[:, :, 0]
            cosines[block], order = exact.masked_fill(torch.from_numpy(rows < 0), -2).topk(count)
            found[block] = np.take_along_axis(rows, order.numpy(), 1)
    return found, cosines


class _Shortlist:
    """An HNSW index over the keys' main axes. Gives rows, with -1 where it finds too few."""

    def __init__(self, keys: np.ndarray, count: int, seed: int) -> None:
        from usearch.index import Index

        log.info("Indexing %s rows. The search is approximate at this size.", f"{len(keys):,}")
        self.count, (self.center, self.axes) = count, main_axes(keys, _INDEX_WIDTH)
        self.index = Index(
            ndim=self.axes.shape[1],
            metric="l2sq",
            dtype="f32",
            expansion_add=40,
            expansion_search=max(count, 40),
        )
        # Several threads would insert the rows in an order that no seed decides.
        order = np.random.default_rng(seed).permutation(len(keys))
        self.index.add(order, (keys @ self.axes - self.center @ self.axes)[order], threads=1)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        # Twice the first, since one query alone gets another type of answer.
        asked = (np.vstack([queries, queries[:1]]) - self.center) @ self.axes
        matches: Any = self.index.search(asked, self.count, threads=torch.get_num_threads())
        is_found = np.arange(matches.keys.shape[1]) < matches.counts[:, None]
        return np.where(is_found, matches.keys.astype(np.int64), -1)[:-1]


def similar(
    z: np.ndarray, sources: np.ndarray, kinds: np.ndarray | None, top: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's `top` nearest others of its own kind, with -1 where there are fewer."""
    top = min(top, len(z))
    targets, scores = np.full((len(sources), top), -1), np.zeros((len(sources), top), np.float32)
    kinds = np.zeros(len(z), int) if kinds is None else kinds
    for kind in np.unique(kinds[sources]):
        members, asking = np.flatnonzero(kinds == kind), np.flatnonzero(kinds[sources] == kind)
        found, cosines = nearest(z[sources[asking]], z[members], top + 1, seed)
        found = np.where(found < 0, -1, members[found])
        others = (found == sources[asking, None]).argsort(1, stable=True)[:, :-1]
        targets[asking, : others.shape[1]] = np.take_along_axis(found, others, 1)
        scores[asking, : others.shape[1]] = np.take_along_axis(cosines, others, 1)
    return targets, scores
