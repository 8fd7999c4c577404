"""The one in-memory form of every dataset: SciPy and NumPy arrays, compact and quick to slice."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

Matrix: TypeAlias = np.ndarray | sp.csr_array

NO_SPLIT, TRAIN, VAL, TEST = -1, 0, 1, 2
UNLABELLED = -1
MAX_DEGREE = 400


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph, or several laid side by side with the nodes of each together.

    Labels, split and ids belong to the examples: the nodes, or at graph level the graphs.

    Attributes:
        adjacency: Row i holds the sources of the edges into node i, with no self-loops. Boolean
            unless the edges have weights.
        offsets: The first node of each graph and the end of the last, if there are several.
        inductive: Whether pretraining must see the training nodes only.
        output_order: The examples in the order in which the user's files list them.
    """

    features: Matrix
    adjacency: sp.csr_array
    level: Literal["node", "graph"] = "node"
    offsets: np.ndarray | None = None
    labels: np.ndarray | None = None
    split: np.ndarray | None = None
    inductive: bool = False
    class_names: list[str] | None = None
    ids: np.ndarray | None = None
    output_order: np.ndarray | None = None

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def num_graphs(self) -> int:
        return 1 if self.offsets is None else len(self.offsets) - 1

    @property
    def num_examples(self) -> int:
        return self.num_nodes if self.level == "node" else self.num_graphs

    @property
    def is_weighted(self) -> bool:
        return self.adjacency.dtype != bool

    @property
    def graph_index(self) -> np.ndarray:
        sizes = [self.num_nodes] if self.offsets is None else np.diff(self.offsets)
        return np.repeat(np.arange(len(sizes)), sizes)

    def for_pretraining(self) -> "Graph":
        """What training may see: no labels, and of an inductive set the training nodes alone."""
        if not self.inductive:
            return Graph(self.features, self.adjacency, self.level, self.offsets)
        nodes = np.flatnonzero(self.split == TRAIN)
        offsets = None if self.offsets is None else np.unique(np.searchsorted(nodes, self.offsets))
        return Graph(self.features[nodes], self.adjacency[nodes][:, nodes], self.level, offsets)

    def take_graphs(self, graphs: np.ndarray) -> "Graph":
        assert self.offsets is not None
        starts = self.offsets[graphs]
        sizes = self.offsets[graphs + 1] - starts
        offsets = np.concatenate([[0], sizes.cumsum()])
        nodes = concatenated_ranges(starts, sizes)
        rows = self.adjacency[nodes]
        sources = rows.indices + np.repeat(offsets[:-1] - starts, np.diff(rows.indptr[offsets]))
        adjacency = sp.csr_array((rows.data, sources, rows.indptr), shape=(len(nodes),) * 2)
        return Graph(self.features[nodes], adjacency, self.level, offsets)

    def to_data(self) -> Data:
        """As a PyG batch with no labels, its edges sorted by target."""
        adjacency = self.adjacency
        edge_index = np.empty((2, adjacency.nnz), adjacency.indices.dtype)
        edge_index[0] = adjacency.indices
        nodes = np.arange(self.num_nodes, dtype=edge_index.dtype)
        edge_index[1] = np.repeat(nodes, np.diff(adjacency.indptr))
        data = Data(x=to_tensor(self.features), edge_index=torch.from_numpy(edge_index))
        if self.is_weighted:
            data.edge_weight = torch.from_numpy(adjacency.data)
        if self.level == "graph":
            data.batch = torch.from_numpy(self.graph_index)
            data.ptr = torch.as_tensor(self.offsets)
        return data

    def pooled_features(self, how: str) -> Matrix:
        """The raw features of each example: a node's own, or those of a graph's nodes, pooled."""
        if self.level == "node":
            return self.features
        assert self.offsets is not None
        pooling = getattr(np, "sum" if how == "sqrt" else how)
        parts = (self.features[a:b] for a, b in zip(self.offsets, self.offsets[1:], strict=False))
        pooled = np.stack([pooling(as_dense(p), axis=0) for p in parts])
        if how == "sqrt":
            pooled /= np.sqrt(np.diff(self.offsets))[:, None]
        return pooled

    def with_split(self, split: np.ndarray) -> "Graph":
        return replace(self, split=split)


def concatenated_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each pair, end to end."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


def build_adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    num_nodes: int,
    weights: np.ndarray | None = None,
    *,
    undirected: bool,
) -> sp.csr_array:
    """Drops self-loops and merges repeated edges, whose weights add up.

    In an undirected graph, an edge that is listed both ways takes the larger of its two weights.
    """
    values = sources != targets
    if weights is not None:
        values = (values * weights).astype(np.float32)
    index = np.int32 if max(num_nodes, 2 * len(values)) < 2**31 else np.int64
    ends = (targets.astype(index, copy=False), sources.astype(index, copy=False))
    adjacency = sp.csr_array((values, ends), shape=(num_nodes, num_nodes))
    adjacency.eliminate_zeros()
    return adjacency.maximum(adjacency.T).tocsr() if undirected else adjacency


def one_hot(codes: np.ndarray, width: int) -> sp.csr_array:
    """A row for each code. A negative code gives an empty row."""
    known = codes >= 0
    offsets = np.concatenate([[0], known.cumsum()])
    return sp.csr_array(
        (np.ones(offsets[-1], np.float32), codes[known], offsets), (len(codes), width)
    )


def degree_cap(adjacency: sp.csr_array) -> int:
    """The last degree that gets a one-hot column of its own."""
    return min(int(np.diff(adjacency.indptr).max()), MAX_DEGREE)


def one_hot_degree(adjacency: sp.csr_array, cap: int) -> sp.csr_array:
    return one_hot(np.minimum(np.diff(adjacency.indptr), cap), cap + 1)


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def to_tensor(matrix: Matrix) -> torch.Tensor:
    if isinstance(matrix, np.ndarray):
        return torch.from_numpy(matrix)
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    return torch.sparse_coo_tensor(
        torch.from_numpy(np.stack(entries.coords)).long(),
        torch.from_numpy(entries.data),
        matrix.shape,
        is_coalesced=True,
        check_invariants=False,
    )
