"""Small operations on NumPy and SciPy arrays that several packages need."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from aug_mae.memory import new_table

Matrix: TypeAlias = np.ndarray | sp.csr_array

MAX_DEGREE = 400
_BLOCK_VALUES = 2**22


class Examples(NamedTuple):
    """Who each row of a result is, and the order in which the user's files list the rows.

    Attributes:
        kinds: The name of each row's kind, if there are several.
    """

    ids: np.ndarray
    order: np.ndarray
    kinds: np.ndarray | None = None

    def of_kinds(self, wanted: list[str] | None) -> "Examples":
        """With only the rows of those kinds in its `order`."""
        if self.kinds is None or wanted is None:
            return self
        return self._replace(order=self.order[np.isin(self.kinds[self.order], wanted)])


def with_skipped_rows(
    examples: Examples, skipped: list[tuple[int, str]] | None, *tables: np.ndarray
) -> tuple[Examples, list[np.ndarray]]:
    """With NaN for the rows of the user's file that gave no example, so that no other shifts."""
    if not skipped:
        return examples, list(tables)
    (places, names), count = zip(*skipped, strict=True), len(examples.ids)
    added = np.arange(len(places))
    order = np.insert(examples.order, np.array(places) - added, count + added)
    blanks = (np.full((len(added), *own.shape[1:]), np.nan, own.dtype) for own in tables)
    ids = np.concatenate([examples.ids, np.array(names, object)])
    return Examples(ids, order), [np.concatenate(own) for own in zip(tables, blanks, strict=True)]


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def sample_rows(size: int, limit: int) -> np.ndarray:
    """The same sorted sample each time, so that a curve shows training and not the sampling."""
    return np.sort(np.random.default_rng(0).choice(size, min(size, limit), replace=False))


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


def main_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and, as columns, up to `count` principal directions, both from a sample."""
    sample = rows[sample_rows(len(rows), 50_000)].astype(np.float64)
    center = sample.mean(0)
    directions = np.linalg.eigh((sample - center).T @ (sample - center))[1][:, ::-1][:, :count]
    return center.astype(np.float32), directions.astype(np.float32)


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    size = max(1, _BLOCK_VALUES // max(width, 1))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def take_columns(matrix: Matrix, is_taken: np.ndarray | None) -> Matrix:
    """With None, all of them."""
    return matrix if is_taken is None else matrix[:, np.flatnonzero(is_taken)]


def varies(block: Matrix) -> bool:
    return bool((as_dense(block.max(axis=0)) != as_dense(block.min(axis=0))).any())


def side_by_side(blocks: list[np.ndarray]) -> np.ndarray:
    out = new_table(len(blocks[0]), sum(block.shape[1] for block in blocks))
    return np.concatenate(blocks, axis=1, out=out)
