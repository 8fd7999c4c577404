"""How strongly short walks from a source lead to each node, and choosing the strongest."""

import numpy as np
import scipy.sparse as sp
import torch

from aug_mae.answers.link_graph import LinkGraph
from aug_mae.arrays import Matrix
from aug_mae.ops.sparse import SparseMatrix

WINDOW = 5  # Edges of one node count as close in time if they are at most this many apart.
_EXACT_WORK = 2e11  # Nodes times entries.
_EXACT_NODES = 100_000
_WORK = 3e8  # Beyond those, the entries that the walks from all sources may touch.
_BLOCK_WORK = 2e7


def can_be_exact(graph: LinkGraph) -> bool:
    size = len(graph.kinds)
    return size <= _EXACT_NODES and size * graph.adjacency.nnz <= _EXACT_WORK


class Walks:
    """Of two and three steps through the degree-normalised adjacency, to the `targets`.

    With times, they also start from a source's recent edges, and follow edges that came close
    together. Unless they are exact, each step keeps only the `reach` strongest nodes.
    """

    def __init__(self, graph: LinkGraph, targets: np.ndarray, is_exact: bool) -> None:
        self.graph, self.is_exact, size = graph, is_exact, len(graph.kinds)
        self.reach = int(np.clip((_WORK / size) ** 0.5, 16, 1000))
        self.block_size = int(
            np.clip(_BLOCK_WORK / (4 * size if is_exact else min(self.reach**2, size)), 64, 4096)
        )
        scale = sp.diags_array(graph.degrees.clip(1) ** -0.5)
        self.step = (scale @ graph.adjacency @ scale).tocsr()
        if not is_exact:  # A walk from a hub goes on only to its least common neighbours.
            self.step = strongest(self.step, self.reach)
        self.starts = [graph.adjacency]
        self.arrival = graph.stand_ins[targets].T.tocsr()
        self.last_step = (self.step @ self.arrival).tocsr()
        self._last_step = SparseMatrix.from_scipy(self.last_step.T.tocsr())
        if graph.times is not None:
            self.starts.append(graph.ages.power(-1))
            self.close = (_close_in_time(graph) @ self.arrival).tocsr()
        if not is_exact:
            self.starts = [
                strongest(own @ scale if i == 0 else own, self.reach, own)
                for i, own in enumerate(self.starts)
            ]

    def __call__(self, sources: np.ndarray) -> list[Matrix]:
        """Each is sources x targets."""
        found, stand_ins = list[Matrix](), self.graph.stand_ins[sources]
        for start in (stand_ins @ own for own in self.starts):
            two = start @ self.step
            if self.is_exact:
                three = (
                    (self._last_step @ torch.from_numpy(two.T.toarray("C"))).T.contiguous().numpy()
                )
            else:
                three = strongest(two, self.reach) @ self.last_step
            found += [three] if self.graph.is_bipartite else [two @ self.arrival, three]
        return found if self.graph.times is None else [*found, start @ self.close]


def _close_in_time(graph: LinkGraph) -> sp.csr_array:
    """For two nodes, how often some node linked to both within a few edges."""
    ages = graph.ages.tocoo()
    order = np.lexsort((ages.data, ages.row))
    owners = ages.row[order]
    nodes = ages.col[order]
    close = sp.csr_array(ages.shape, dtype=np.float32)
    for gap in range(1, WINDOW + 1):
        is_pair = owners[gap:] == owners[:-gap]
        weights = np.full(is_pair.sum(), gap**-0.5, np.float32)
        close = close + sp.csr_array(
            (weights, (nodes[gap:][is_pair], nodes[:-gap][is_pair])), ages.shape
        )
    scale = sp.diags_array(graph.degrees.clip(1) ** -0.5)
    return strongest(scale @ (close + close.T) @ scale, 100)


def largest(matrix: Matrix, count: int) -> np.ndarray:
    """The columns of each row's `count` largest positive entries, and then -1."""
    if isinstance(matrix, np.ndarray):
        values, columns = torch.from_numpy(matrix).topk(min(count, matrix.shape[1]))
        return columns.where(values > 0, -1).numpy()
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


def strongest(matrix: sp.csr_array, count: int, values: sp.csr_array | None = None) -> sp.csr_array:
    """Each row's `count` largest entries, or those of `values` in their places."""
    columns = largest(matrix, count)
    rows, places = np.nonzero(columns >= 0)
    ones = sp.csr_array(
        (np.ones(len(rows), np.float32), (rows, columns[rows, places])), matrix.shape
    )
    return (ones * (matrix if values is None else values)).tocsr()


def entries(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    """Each row's at its own `columns`, with 0 for -1."""
    if isinstance(matrix, np.ndarray):
        return np.take_along_axis(matrix, columns, 1) * (columns >= 0)
    matrix.sum_duplicates()
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return matrix[rows, columns.ravel()].reshape(columns.shape) * (columns >= 0)
