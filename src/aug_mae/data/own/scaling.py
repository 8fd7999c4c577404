"""Bringing columns of numbers to one scale, while those that are mostly zero stay sparse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from aug_mae.data.graph import Matrix

_BLOCK_VALUES = 2**22
_LONG_TAIL_SKEW, _LIMIT = 2.0, 8.0


@dataclass(frozen=True)
class Scaling:
    """`(f(x) - center) / spread` for each column, where a missing value gives zero.

    With a `typical` size, f is `log2(1 + x / typical)`, which leaves 0/1 columns as they are.
    Columns that are mostly zero, or only 0 and 1, have center 0 and spread 1.
    """

    typical: list[float]
    center: list[float]
    spread: list[float]

    @classmethod
    def fit(cls, matrix: Matrix) -> "Scaling":
        parts = [_fit_block(block) for _, block in _column_blocks(matrix)]
        return cls(*np.concatenate(parts, axis=1).tolist())

    @property
    def is_centred(self) -> np.ndarray:
        return (
            (np.array(self.center) != 0)
            | (np.array(self.spread) != 1)
            | ~np.array(self.typical, bool)
        )

    def __call__(self, matrix: Matrix) -> Matrix:
        """Dense if most columns are centred, and else sparse."""
        settings, centred = np.array([self.typical, self.center, self.spread]), self.is_centred
        if centred.mean() > 0.5:
            out = np.empty(matrix.shape, np.float32)
            for columns, block in _column_blocks(matrix, dense=True):
                out[:, columns] = _scale(block, *settings[:, columns])
            return out
        parts = []
        for columns, block in _column_blocks(matrix):
            if sp.issparse(block) and not centred[columns].any():
                block.data = _scale(block.data, *settings[:, columns][:, _entry_columns(block)])
            else:
                block = _scale(
                    block.toarray() if sp.issparse(block) else block, *settings[:, columns]
                )
            parts.append(sp.csc_array(block, dtype=np.float32))
        out = sp.hstack(parts, format="csc").tocsr()
        out.eliminate_zeros()
        return out


def _column_blocks(matrix: Matrix, dense: bool = False) -> Iterator[tuple[slice, Matrix]]:
    """Copies in double precision. A sparse block has only columns that are mostly zero."""
    height, width = matrix.shape
    step = max(1, _BLOCK_VALUES // height)
    if sp.issparse(matrix):
        matrix = sp.csc_array(matrix, dtype=np.float64, copy=True)
        matrix.eliminate_zeros()
        is_full = np.diff(matrix.indptr) > height / 2
        if (
            not dense
            and not is_full.any()
            and np.isfinite(matrix.data).all()
            and height * width > _BLOCK_VALUES
        ):
            yield slice(0, width), matrix
            return
    for start in range(0, width, step):
        block = matrix[:, start : start + step]
        yield (
            slice(start, start + step),
            (block.toarray() if sp.issparse(block) else block.astype(float)),
        )


def _entry_columns(block: sp.csc_array) -> np.ndarray:
    return np.repeat(np.arange(block.shape[1]), np.diff(block.indptr))


def _fit_block(block: Matrix) -> np.ndarray:
    width = block.shape[1]
    if sp.issparse(block):
        logs = np.bincount(_entry_columns(block), np.log(np.abs(block.data)), width)
        typical = np.exp(logs / np.maximum(np.diff(block.indptr), 1))
        return np.stack([typical, np.zeros(width), np.ones(width)])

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
