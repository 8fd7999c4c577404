"""A graph as the link scorer reads it, and which of its edges to hide from the scorer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from aug_mae.answers import search
from aug_mae.arrays import sample_rows
from aug_mae.graph import build_adjacency

MASKED_SHARE = 0.2
EMPTIED_SHARE = 0.03  # Of the nodes, which lose all edges, so that the scorer meets new ones.
LOOKALIKES = 20
_COMPARED_NODES = 50_000


@dataclass(frozen=True, eq=False)
class LinkGraph:
    """Takes edges as undirected and unweighted.

    Attributes:
        adjacency: Symmetric, with ones.
        columns: The nodes' own features, if they have any.
        times: Each edge's latest rank in time, if that is known.
        refused: Pairs that are known to be no link, and are never suggested.
    """

    adjacency: sp.csr_array
    kinds: np.ndarray
    is_bipartite: bool = False
    columns: np.ndarray | None = None
    times: sp.csr_array | None = None
    refused: sp.csr_array | None = None

    @classmethod
    def of(
        cls,
        adjacency: sp.csr_array,
        kinds: np.ndarray,
        is_bipartite: bool = False,
        columns: np.ndarray | None = None,
        timed_edges: np.ndarray | None = None,
        refused_edges: np.ndarray | None = None,
    ) -> "LinkGraph":
        size, times, refused = len(kinds), None, None
        adjacency = ((adjacency + adjacency.T) > 0).astype(np.float32).tocsr()
        if timed_edges is not None:
            rows = np.hstack([timed_edges, timed_edges[[1, 0, 2]]])
            rows = rows[:, np.argsort(-rows[2], stable=True)]
            latest = np.unique(rows[0] * size + rows[1], return_index=True)[1]
            times = (
                sp.csr_array((rows[2, latest].astype(float), rows[:2, latest]), (size, size))
                * adjacency
            )
        if refused_edges is not None:
            pairs = build_adjacency(refused_edges[0], refused_edges[1], size, undirected=True)
            refused = (pairs.astype(np.float32) > adjacency).tocsr()
        return cls(adjacency, kinds, is_bipartite, columns, times, refused)

    def side(self, side: int) -> np.ndarray:
        """The nodes of one side, or all of a graph that has none."""
        return (
            np.flatnonzero(self.kinds == side) if self.is_bipartite else np.arange(len(self.kinds))
        )

    def without(self, edges: sp.csr_array) -> "LinkGraph":
        rest = self.adjacency - edges
        return replace(
            self, adjacency=rest, times=None if self.times is None else self.times * rest
        )

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr).astype(np.float32)

    @cached_property
    def taken(self) -> sp.csr_array:
        return (
            self.adjacency if self.refused is None else self.adjacency.maximum(self.refused).tocsr()
        )

    @cached_property
    def ages(self) -> sp.csr_array:
        """For each edge of a node, 1 if it is the latest, 2 if it is the one before, and so on."""
        assert self.times is not None
        times = self.times.tocoo()
        # Edges of one time must not go by their numbers, which may follow popularity.
        order = np.lexsort((np.random.default_rng(0).random(times.nnz), -times.data, times.row))
        ages = order.argsort() - np.searchsorted(times.row[order], times.row) + 1
        return sp.csr_array((ages.astype(np.float32), times.coords), times.shape)

    def to_hide(self, side: int, rng: np.random.Generator) -> sp.csr_array:
        """A fifth of the edges: at random or, if they have times, each source's latest."""
        if self.times is None:
            edges = sp.triu(self.adjacency, format="csr")
            edges.data = rng.random(edges.nnz)
        else:
            edges = self.ages.copy()
            edges.data = (edges.data - rng.random(edges.nnz)) / np.repeat(
                self.degrees, np.diff(edges.indptr)
            )
            if self.is_bipartite:
                edges = sp.diags_array(self.kinds == side, dtype=float) @ edges
            else:
                edges = sp.triu(edges + edges.T, format="csr")
            edges.eliminate_zeros()
        edges.data = (edges.data.argsort().argsort() < MASKED_SHARE * edges.nnz).astype(np.float32)
        return (edges + edges.T).tocsr()

    def to_empty(self, rng: np.random.Generator) -> sp.csr_array:
        """All edges of a few nodes, if there are columns that could make up for them."""
        is_emptied = np.zeros(len(self.kinds), np.float32)
        if self.columns is not None:
            is_emptied[rng.permutation(len(is_emptied))[: int(EMPTIED_SHARE * len(is_emptied))]] = 1
        edges = sp.diags_array(is_emptied) @ self.adjacency
        return edges.maximum(edges.T).tocsr()

    @cached_property
    def stand_ins(self) -> sp.csr_array:
        """A node stands for itself, and for one with no edge stand the linked ones most like it."""
        is_linked = self.degrees > 0
        found = sp.diags_array(is_linked, dtype=np.float32).tocsr()
        for kind in np.unique(self.kinds[~is_linked]) if self.columns is not None else ():
            assert self.columns is not None
            new, old = (
                np.flatnonzero((self.kinds == kind) & own) for own in (~is_linked, is_linked)
            )
            old = old[sample_rows(len(old), _COMPARED_NODES)]
            if len(old) and np.ptp(known := self.columns[old], axis=0).max() > 1e-4:
                center = known.mean(0)
                count = int(np.clip(len(old) // 10, 1, LOOKALIKES))
                nearest = old[search.nearest(self.columns[new] - center, known - center, count)[0]]
                pairs = np.repeat(new, count), nearest.ravel()
                found = found + sp.csr_array(
                    (np.ones(nearest.size, np.float32), pairs), found.shape
                )
        return normalize(found, "l1")
