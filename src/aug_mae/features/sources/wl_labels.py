"""Weisfeiler-Lehman labels: a hash for each node's surroundings, the same in any graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix


@dataclass(frozen=True, eq=False)
class Settings:
    """Which labels a node of a collection gets.

    Attributes:
        is_continuous: The features that the labels leave out, if any.
        adds_undirected: Also label the nodes with the edges' direction ignored.
        adds_rings: Also label them for one round from their features and ring counts.
        adds_coarse: Also label them by ring counts up to `max_rings`, and by log degrees that are
            rounded to `profile_step`.
    """

    rounds: int
    is_continuous: np.ndarray | None
    adds_undirected: bool
    adds_rings: bool
    adds_coarse: bool
    max_rings: int
    profile_step: float


def _scramble(values: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def _row_sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.diff(
        np.concatenate([np.zeros(1, np.uint64), values.cumsum(dtype=np.uint64)])[offsets]
    )


def _positive_set(rows: Matrix) -> np.ndarray:
    positive = sp.csr_array(rows > 0)
    return _scramble(_row_sums(positive.indptr, _scramble(positive.indices)))


def refine(
    features: Matrix, adjacency: sp.csr_array, rounds: int, edge_attr: np.ndarray | None = None
) -> np.ndarray:
    """Row r describes each node with all that lies within r edges of it.

    A node starts from the set of its positive features: its categories, and which of its
    standardised numbers are above average. So does an edge.
    """
    found = [_positive_set(features)]
    edge_kinds = np.uint64(0) if edge_attr is None else _scramble(_positive_set(edge_attr))
    for _ in range(rounds):
        messages = found[-1][adjacency.indices] + edge_kinds
        found.append(_scramble(found[-1] + _row_sums(adjacency.indptr, _scramble(messages))))
    return np.stack(found).view(np.int64)


def hash_rounded(values: np.ndarray) -> np.ndarray:
    """A number for each row, shared by those that round to the same whole numbers."""
    found = np.zeros(len(values), np.uint64)
    for column in values.T:
        found = _scramble(found + column.round().astype(np.uint64))
    return found.view(np.int64)


def hash_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each ordered pair of numbers."""
    return _scramble(_scramble(first) + second.astype(np.uint64)).view(np.int64)


def most_common(labels: np.ndarray, graph_index: np.ndarray, limit: int) -> np.ndarray:
    """Those that are in the most graphs, and in two at least, in increasing order."""
    distinct = np.unique(labels)
    graphs = np.diff(counts(labels, graph_index, distinct).tocsc().indptr)
    chosen = np.argsort(-graphs, kind="stable")[: max(1, min(limit, (graphs > 1).sum()))]
    return distinct[np.sort(chosen)]


def counts(
    labels: np.ndarray,
    graph_index: np.ndarray,
    known: np.ndarray,
    weights: np.ndarray | None = None,
    num_graphs: int | None = None,
) -> sp.csr_array:
    """How often each graph has each of the `known` labels, or with what sum of `weights`."""
    columns = np.searchsorted(known, labels).clip(max=len(known) - 1)
    is_known = known[columns] == labels
    rows = np.broadcast_to(graph_index, labels.shape)[is_known]
    ends = rows.astype(np.int32), columns[is_known].astype(np.int32)
    values = np.ones(len(rows), np.float32) if weights is None else weights[is_known].astype("f4")
    return sp.csr_array((values, ends), (num_graphs or graph_index[-1] + 1, len(known)))
