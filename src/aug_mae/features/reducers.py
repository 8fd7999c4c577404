"""Reducing any matrix to at most a few hundred dense columns, of total variance 1."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from aug_mae.arrays import Matrix, as_dense, sample_rows, take_columns, varies
from aug_mae.features import defaults
from aug_mae.features.columns.components import relative_sizes
from aug_mae.memory import new_table

_FITTED_ROWS = 50_000
_BLOCK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class Reducer:
    """`(rows @ components - center) * scale`: a truncated SVD, or for few columns only a scaler.

    Attributes:
        idf: Before an SVD, each column's weight. The rows then get unit length, unless
            `keeps_length`.
        columns: Which of a matrix's columns it reads, if not all.
    """

    center: np.ndarray
    scale: np.ndarray
    idf: np.ndarray | None = None
    components: np.ndarray | None = None
    keeps_length: bool = False
    columns: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        matrix: Matrix,
        width: int,
        exponent: float = defaults.EXPONENT,
        columns: np.ndarray | None = None,
        skips_zero_rows: bool = False,
    ) -> "Reducer":
        """An SVD's components are multiplied by their standard deviations to the `exponent`."""
        rows = take_columns(matrix[sample_rows(matrix.shape[0], _FITTED_ROWS)], columns)
        idf, components, keeps_length = None, None, False
        if rows.shape[1] <= min(defaults.FEW_COLUMNS, width):
            values = as_dense(rows).astype(np.float64)
            unit = values.std(0) / relative_sizes(values)
            scale = 1 / np.maximum(unit, defaults.MIN_RELATIVE_DEVIATION * unit.max() + 1e-12)
        else:
            rows = nonzero_rows(rows) if skips_zero_rows else rows
            present, keeps_length = (rows != 0).sum(0), are_measurements(rows)
            idf = np.sqrt(1 + np.log((1 + rows.shape[0]) / (1 + present))).astype(np.float32)
            rows = _weighted(rows, idf, keeps_length)
            found = randomized_svd(rows, min(width, *rows.shape), n_iter=4, random_state=0)[2]
            components = np.ascontiguousarray(found.T, np.float32)
            values = rows @ components
            scale = values.std(0) ** exponent
        total = float(np.linalg.norm(values.std(0) * scale))
        scale = scale / total if total > 1e-6 * scale.max() else np.zeros_like(scale)
        center, scale = values.mean(0).astype(np.float32), scale.astype(np.float32)
        return cls(center, scale, idf, components, keeps_length, columns)

    @classmethod
    def centring(cls, rows: np.ndarray) -> "Reducer":
        """One scale for all columns, so that they keep their proportions."""
        sample = rows[sample_rows(len(rows), 2 * _FITTED_ROWS)]
        scale = 1 / max(float(np.linalg.norm(sample.std(0))), 1e-6)
        return cls(sample.mean(0), np.full(rows.shape[1], scale, np.float32))

    def __call__(self, matrix: Matrix) -> np.ndarray:
        out = new_table(matrix.shape[0], self.width)
        for start in range(0, len(out), _BLOCK_ROWS):
            rows = matrix[start : start + _BLOCK_ROWS]
            if self.is_svd:
                rows = self.weighted(rows) @ self.components
            else:
                rows = take_columns(rows, self.columns)
            out[start : start + _BLOCK_ROWS] = (as_dense(rows) - self.center) * self.scale
        return out

    @property
    def width(self) -> int:
        return len(self.center)

    @property
    def is_svd(self) -> bool:
        return self.components is not None

    @property
    def blank(self) -> np.ndarray | None:
        """What becomes of a row of zeros, which among many columns stands for a missing row."""
        return -self.center * self.scale if self.is_svd else None

    def weighted(self, rows: Matrix) -> Matrix:
        """The rows as the SVD reads them."""
        assert self.idf is not None
        return _weighted(take_columns(rows, self.columns), self.idf, self.keeps_length)

    def in_columns(self, differences: np.ndarray) -> np.ndarray:
        """Differences between reduced rows, as differences in the columns that it reads."""
        return differences if self.components is None else differences @ self.components.T


def group_of(width: int, name: str) -> str:
    """A text's or a matrix's many features are a group, which is reduced apart from the rest."""
    return name if width > defaults.FEW_COLUMNS else "columns"


def nonzero_rows(rows: Matrix) -> Matrix:
    """Drop all-zero rows before the SVD, so that missingness does not become the first component.

    They stay if little else tells the rows apart.
    """
    filled = rows[np.flatnonzero((rows != 0).sum(1))]
    return filled if filled.shape[0] >= defaults.MIN_NONZERO_ROWS and varies(filled) else rows


def are_measurements(rows: Matrix) -> bool:
    """Whether centred columns make up much of the rows. They are negative half of the time.

    A row's length then says how large its values are. Among counts it says how long a text was.
    """
    values = rows if isinstance(rows, np.ndarray) else rows.data
    negative = np.square(values.clip(max=0)).sum()
    return bool(negative > defaults.MIN_NEGATIVE_SHARE * np.square(values).sum())


def _weighted(rows: Matrix, weights: np.ndarray, keeps_length: bool) -> Matrix:
    rows = rows @ sp.diags_array(weights) if sp.issparse(rows) else rows * weights
    return rows if keeps_length else normalize(rows)
