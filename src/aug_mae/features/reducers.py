"""Bringing any block of columns to at most a few hundred dense ones, of total variance 1."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from aug_mae.arrays import Matrix, as_dense, sample_rows, take_columns, varies
from aug_mae.features.columns.components import relative_sizes
from aug_mae.memory import new_table

FEW_COLUMNS = 64
_FITTED_ROWS, _BLOCK_ROWS, _FEWEST_FILLED = 50_000, 2**16, 20


@dataclass(frozen=True, eq=False)
class Condenser:
    """`(rows @ directions - center) * scale`.

    Attributes:
        rarity: If there are directions, a weight for each column. Rows then get unit length,
            unless `keeps_length`.
        directions: The main ones, if the columns are many. Few columns are only scaled.
        columns: Which of a matrix's columns it reads, if not all.
    """

    center: np.ndarray
    scale: np.ndarray
    rarity: np.ndarray | None = None
    directions: np.ndarray | None = None
    keeps_length: bool = False
    columns: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        matrix: Matrix,
        width: int,
        emphasis: float = 0.5,
        columns: np.ndarray | None = None,
        has_gaps: bool = False,
    ) -> "Condenser":
        """`emphasis` is the power of its own deviation by which a direction is weighed again.

        With `has_gaps`, a wide row of zeros is a missing one, such as an empty text.
        """
        rows = take_columns(matrix[sample_rows(matrix.shape[0], _FITTED_ROWS)], columns)
        rarity, directions, keeps_length = None, None, False
        if rows.shape[1] <= min(FEW_COLUMNS, width):
            values = as_dense(rows).astype(np.float64)
            unit = values.std(0) / relative_sizes(values)
            # A rare category is not blown up to the size of a column that every node has.
            scale = 1 / np.maximum(unit, 0.2 * unit.max() + 1e-12)
        else:
            rows = without_blanks(rows) if has_gaps else rows
            present, keeps_length = (rows != 0).sum(0), are_measurements(rows)
            rarity = np.sqrt(1 + np.log((1 + rows.shape[0]) / (1 + present))).astype(np.float32)
            rows = _weighted(rows, rarity, keeps_length)
            found = randomized_svd(rows, min(width, *rows.shape), n_iter=4, random_state=0)[2]
            directions = np.ascontiguousarray(found.T, np.float32)
            values = rows @ directions
            scale = values.std(0) ** emphasis
        total = float(np.linalg.norm(values.std(0) * scale))
        scale = scale / total if total > 1e-6 * scale.max() else np.zeros_like(scale)
        center, scale = values.mean(0).astype(np.float32), scale.astype(np.float32)
        return cls(center, scale, rarity, directions, keeps_length, columns)

    @classmethod
    def centring(cls, rows: np.ndarray) -> "Condenser":
        """One scale for all columns, so that they keep their proportions."""
        sample = rows[sample_rows(len(rows), 2 * _FITTED_ROWS)]
        scale = 1 / max(float(np.linalg.norm(sample.std(0))), 1e-6)
        return cls(sample.mean(0), np.full(rows.shape[1], scale, np.float32))

    def times(self, weight: float) -> "Condenser":
        return replace(self, scale=self.scale * float(weight))

    def __call__(self, matrix: Matrix) -> np.ndarray:
        out = new_table(matrix.shape[0], len(self.center))
        for start in range(0, len(out), _BLOCK_ROWS):
            rows = matrix[start : start + _BLOCK_ROWS]
            is_few = self.directions is None
            rows = (
                take_columns(rows, self.columns)
                if is_few
                else self.weighted(rows) @ self.directions
            )
            out[start : start + _BLOCK_ROWS] = (as_dense(rows) - self.center) * self.scale
        return out

    @property
    def blank(self) -> np.ndarray | None:
        """What becomes of a row of zeros, if the columns are so many that it stands for a gap."""
        return None if self.directions is None else -self.center * self.scale

    def weighted(self, rows: Matrix) -> Matrix:
        """Many columns, as they are before they are projected."""
        assert self.rarity is not None
        return _weighted(take_columns(rows, self.columns), self.rarity, self.keeps_length)

    def in_columns(self, differences: np.ndarray) -> np.ndarray:
        """Differences between condensed rows, as differences in the columns that it reads."""
        return differences if self.directions is None else differences @ self.directions.T


def width_of(*parts: Condenser | None) -> int:
    return sum(len(part.center) for part in parts if part)


def group_of(width: int, name: str) -> str:
    """A text's or a matrix's many features are a group, which is condensed apart from the rest."""
    return name if width > FEW_COLUMNS else "columns"


def without_blanks(rows: Matrix) -> Matrix:
    """Or being blank would be the main direction. They stay if little else tells the rows apart."""
    filled = rows[np.flatnonzero((rows != 0).sum(1))]
    return filled if filled.shape[0] >= _FEWEST_FILLED and varies(filled) else rows


def are_measurements(rows: Matrix) -> bool:
    """Whether centred columns make up much of the rows. They are negative half of the time.

    A row's length then says how large its values are. Among counts it says how long a text was.
    """
    values = rows if isinstance(rows, np.ndarray) else rows.data
    return bool(np.square(values.clip(max=0)).sum() > 0.2 * np.square(values).sum())


def _weighted(rows: Matrix, weights: np.ndarray, keeps_length: bool) -> Matrix:
    rows = rows @ sp.diags_array(weights) if sp.issparse(rows) else rows * weights
    return rows if keeps_length else normalize(rows)
