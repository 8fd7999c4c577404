"""Bringing columns of numbers to one scale, while those that are mostly zero stay sparse."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from aug_mae.arrays import Matrix, as_dense, row_blocks, sample_rows
from aug_mae.features.columns.components import relative_sizes
from aug_mae.memory import new_table

log = logging.getLogger(__name__)

_BLOCK_VALUES = 2**22
_FITTED_ROWS = 200_000
_LONG_TAIL_SKEW = 2.0
_LIMIT = 8.0
_FEWEST_COMPARED = 10
_COMPARED_ROWS = 1000


@dataclass(frozen=True)
class Scaling:
    """`(f(x) - center) / spread` for each column, where a missing value gives zero.

    With a `typical` size, f is `log2(1 + x / typical)`, which leaves 0/1 columns as they are.
    Columns that are mostly zero, or only 0 and 1, have center 0 and spread 1. Principal components
    share a spread.
    """

    typical: list[float]
    center: list[float]
    spread: list[float]

    @classmethod
    def fit(cls, matrix: Matrix) -> "Scaling":
        if isinstance(matrix, np.ndarray) and len(matrix) > _FITTED_ROWS:
            matrix = matrix[sample_rows(len(matrix), _FITTED_ROWS)]
        height, width = matrix.shape
        settings, is_full = np.repeat([[1.0], [0.0], [1.0]], width, axis=1), np.ones(width, bool)
        if not isinstance(matrix, np.ndarray):  # Its mostly empty columns are never made dense.
            entries: sp.csc_array = _by_column(matrix)
            counts, columns = np.diff(entries.indptr), _entry_columns(entries)
            logs = np.bincount(columns, np.log(np.abs(entries.data)), width)
            settings[0] = np.exp(logs / np.maximum(counts, 1))
            is_full = (counts > height / 2) | np.isnan(logs)
            matrix = entries[:, is_full]
        for part, block in _dense_blocks(matrix):
            settings[:, np.flatnonzero(is_full)[part]] = _fit_block(block)
        sizes = np.where(settings[0, is_full] == 0, relative_sizes(matrix), 1)
        if (sizes < 1).any():
            log.info("Centred, uncorrelated numbers keep their sizes, as principal components.")
            settings[2, is_full] /= sizes
        return cls(*settings.tolist())

    @property
    def is_centred(self) -> np.ndarray:
        settings = np.array([self.typical, self.center, self.spread])
        return (settings[0] == 0) | (settings[1] != 0) | (settings[2] != 1)

    def strays(self, matrix: np.ndarray) -> np.ndarray:
        """The centred columns that lie far off, or in a narrow band to one side: another unit's."""
        sample = matrix[sample_rows(len(matrix), _COMPARED_ROWS)]
        scaled = np.ma.array(as_dense(self(sample)), mask=np.isnan(sample))
        offset, spread = np.abs(scaled.mean(0)), scaled.std(0)
        is_far = (offset > 3) | ((offset > 0.3) & (spread > 1e-6) & (spread < 0.02))
        return is_far.filled(False) & self.is_centred & (scaled.count(0) >= _FEWEST_COMPARED)

    def __call__(self, matrix: Matrix) -> Matrix:
        """Dense if most columns are centred, and else sparse."""
        settings, centred = np.array([self.typical, self.center, self.spread]), self.is_centred
        if centred.mean() > 0.5:
            out = new_table(*matrix.shape)
            for rows in row_blocks(*matrix.shape):
                out[rows] = _scale(as_dense(matrix[rows]).astype(np.float64), *settings)
            return out

        kept, dense = np.flatnonzero(~centred), np.flatnonzero(centred)
        by_column = _by_column(matrix)
        entries = sp.csc_array(by_column[:, kept], dtype=np.float64)
        entries.data = _scale(entries.data, *settings[:, kept[_entry_columns(entries)]])
        parts = [entries]
        for columns, block in _dense_blocks(by_column[:, dense]):
            parts.append(sp.csc_array(_scale(block, *settings[:, dense[columns]])))
        joined = sp.hstack(parts, format="csc", dtype=np.float32)
        joined.eliminate_zeros()
        return joined[:, np.concatenate([kept, dense]).argsort()].tocsr()


def _by_column(matrix: Matrix) -> Matrix:
    """A sparse matrix as a copy that is quick to take columns from, with no stored zeros."""
    if isinstance(matrix, np.ndarray):
        return matrix
    copy = sp.csc_array(matrix, dtype=np.float64, copy=True)
    copy.eliminate_zeros()
    return copy


def _dense_blocks(matrix: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Some columns at a time, in double precision."""
    step, matrix = max(1, _BLOCK_VALUES // matrix.shape[0]), _by_column(matrix)
    for start in range(0, matrix.shape[1], step):
        columns = slice(start, start + step)
        yield columns, as_dense(matrix[:, columns]).astype(np.float64)


def _entry_columns(block: sp.csc_array) -> np.ndarray:
    return np.repeat(np.arange(block.shape[1]), np.diff(block.indptr))


def _fit_block(block: np.ndarray) -> np.ndarray:
    known = ~np.isnan(block)
    block, counts = np.where(known, block, 0), np.maximum(known.sum(0), 1)
    filled = np.count_nonzero(block, axis=0)
    typical = np.exp(np.log(np.abs(np.where(block == 0, 1, block))).sum(0) / np.maximum(filled, 1))
    stays_sparse = (filled <= counts / 2) | ((block == 0) | (block == 1)).all(0)

    def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        peak = np.maximum(np.abs(values).max(0), 1e-300)  # Squares of huge values would overflow.
        center = (values / peak).sum(0) / counts
        offsets = (values / peak - center) * known
        spread = np.sqrt(np.square(offsets).sum(0) / counts)
        spread[spread < 1e-13] = 1
        return (
            center * peak,
            spread * peak,
            ((offsets / spread) ** 2 * offsets / spread).sum(0) / counts,
        )

    has_tail = (block >= 0).all(0) & (moments(block)[2] > _LONG_TAIL_SKEW)
    typical[~stays_sparse & ~has_tail] = 0
    center, spread, _ = moments(_compress(block, typical))
    return np.stack([typical, np.where(stays_sparse, 0, center), np.where(stays_sparse, 1, spread)])


def _compress(values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    if not typical.any():
        return values
    logs = np.sign(values) * np.log2(1 + np.abs(values) / np.where(typical > 0, typical, 1))
    return np.where(typical > 0, logs, values)


def _scale(
    values: np.ndarray, typical: np.ndarray, center: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    with np.errstate(over="ignore"):
        scaled = (_compress(values, typical) - center) / spread
    return np.nan_to_num(scaled.clip(-_LIMIT, _LIMIT), copy=False)
