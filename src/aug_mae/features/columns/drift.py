"""Refusing data that a stored model would read as something else, or as nothing.

No check here can fail on the data that the model was fitted to.
"""

import numpy as np
import pyarrow as pa

from aug_mae.arrays import Matrix, sample_rows
from aug_mae.errors import InputError
from aug_mae.features.columns.scaling import Scaling
from aug_mae.io.numbers import is_missing
from aug_mae.io.table import Table, listed

_FEWEST_ROWS = 10  # A few new nodes may well all lack a value.
_MOST_RENAMED = 0.3  # The share of the rows that new categories may fill.
_MOST_STRAYING = 0.1  # The share of a matrix's columns that may lie far off.
_COMPARED_ROWS = 1000


def require_numbers(scaling: Scaling, values: np.ndarray, table: Table, columns: list[int]) -> None:
    is_empty = np.isnan(values).all(0)
    for position, is_far, is_blank in zip(columns, scaling.strays(values), is_empty, strict=True):
        name = table.names[position]
        if is_blank:
            _refuse("is empty", table, position)
        elif is_far and table.declared.get(name) != "numbers":
            raise InputError(
                f"The numbers in {table.place(position)} lie far from those that the model was "
                f"trained on. Check their unit, or add `numbers={[name]}` to take them as they are."
            )


def require_like_training(scaling: Scaling, matrix: Matrix, what: str) -> None:
    """For features that came as a matrix. Among many, a single column may well stray."""
    rows = matrix[sample_rows(matrix.shape[0], _COMPARED_ROWS)]
    if not isinstance(rows, np.ndarray) or len(rows) < _FEWEST_ROWS:
        return
    is_empty = np.isnan(rows).all(0) & scaling.is_centred
    is_empty[is_empty] = np.isnan(matrix[:, is_empty]).all(0)
    is_changed = scaling.strays(rows) | is_empty
    if is_empty.any() or is_changed.mean() >= _MOST_STRAYING:
        raise InputError(
            f"The columns {listed(np.flatnonzero(is_changed))} of {what} are empty, or lie far "
            "from those that the model was trained on. Check their order and their unit, or train "
            "a new model."
        )


def require_categories(
    cells: np.ndarray,
    texts: pa.Array,
    codes: np.ndarray,
    known: list[str],
    table: Table,
    position: int,
) -> None:
    """`cells` index `texts`, whose `codes` index `known` or are negative."""
    counts = np.bincount(cells, minlength=len(texts))
    is_new = (codes < 0) & ~is_missing(texts)
    if (codes < 0).all() and not is_new.any():
        _refuse("is empty", table, position)
    elif (codes < 0).all() or counts[is_new & (counts > 1)].sum() > _MOST_RENAMED * len(cells):
        new = listed(
            texts.take(np.argsort(-counts * is_new, stable=True)[: is_new.sum()]).to_pylist()
        )
        _refuse(f"has {new}, where the model knows {listed(known)}", table, position)


def require_known_cells(block: Matrix, table: Table, position: int) -> None:
    """For text, tags or dates, once they are encoded."""
    if not (block != 0).sum():
        _refuse("is empty, or has nothing that the model knows", table, position)


def _refuse(cause: str, table: Table, position: int) -> None:
    name = table.names[position]
    if len(table) >= _FEWEST_ROWS and table.declared.get(name) != "ignore":
        raise InputError(
            f"The {table.place(position)} {cause}. Write it as in training, add `ignore={[name]}` "
            "to embed without it, or train a new model."
        )
