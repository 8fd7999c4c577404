"""The column that says when each edge arose."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.io.numbers import NumberReader, is_missing
from aug_mae.io.table import factorise, listed


def read_times(reader: NumberReader, position: int) -> np.ndarray:
    """Each edge's rank in time, from 1. One with no time counts as the oldest."""
    if (
        pa.types.is_temporal(reader.table.columns[position].type)
        or reader.numeric_share(position) < 1
    ):
        codes, texts = factorise(reader.table.text(position))
        cells: Any = np.where(
            np.asarray(is_missing(texts)), None, texts.to_numpy(zero_copy_only=False)
        )
        times = _seconds(cells, reader.table.place(position))[codes]
    else:
        times = reader.read(position)
    distinct, ranks = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True)
    if len(distinct) < 2 < len(times):
        raise InputError(f"All edges have one time in {reader.table.place(position)}. Drop `time`.")
    return ranks + 1


def _seconds(cells: np.ndarray, place: str) -> np.ndarray:
    """Of dates that are all written alike. The order must not hang on which part is the day."""
    found = []
    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(cells, errors="coerce", utc=True, **options)
        if (is_read := ~dates.isna() | pd.isna(cells)).all():
            found.append(np.array((dates - pd.Timestamp(0, tz="UTC")).total_seconds()))
            if "format" in options:
                break
    if not found:
        raise InputError(
            f"{listed(cells[~is_read])} in {place} is no number, and no date like the others. "
            "Write them as 2024-12-31 23:59."
        )
    if not np.array_equal(found[0].argsort(stable=True), found[-1].argsort(stable=True)):
        raise InputError(
            f"In {place}, days and months cannot be told apart. Write them as 2024-12-31."
        )
    return found[0]
