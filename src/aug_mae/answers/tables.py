"""Answers as DataFrames, under the user's own ids and in their order."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aug_mae.arrays import Examples
from aug_mae.errors import InputError
from aug_mae.io.table import as_text


def find_rows(examples: Examples, wanted: Any) -> np.ndarray | None:
    """The rows of one id or several, each of which may be a pair of a kind and an id."""
    if wanted is None:
        return None
    ids, _, kinds = examples
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(map(str, ids)):
        rows.setdefault(name, []).append(row)

    def rows_of(item: Any) -> list[int]:
        if own := rows.get(str(item)):
            return own
        if kinds is not None and isinstance(item, tuple) and len(item) == 2:
            return [row for row in rows_of(item[1]) if kinds[row] == item[0]]
        return next((rows[text] for text in _texts_of(item) if text in rows), [])

    is_one = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
    is_one = is_one or (isinstance(wanted, tuple) and bool(rows_of(wanted)))
    found = []
    for item in [wanted] if is_one else wanted:
        if not (own := rows_of(item)):
            raise InputError(f"The graph has no id {item!r}. Its first is {ids[0]!r}.")
        found += own
    return np.array(found, int)


def _texts_of(item: Any) -> list[str]:
    """What it may have become as a table's cell. A time has as many decimals as its unit."""
    if not isinstance(item, float | bytes | date):
        return []
    cells = [pa.chunked_array([[item]])]
    for unit in ("s", "ms", "ns") if isinstance(item, datetime) else ():
        with suppress(pa.ArrowInvalid):  # The unit cannot hold it.
            cells.append(cells[0].cast(pa.timestamp(unit, cells[0].type.tz)))
    return [as_text(cell)[0].as_py() for cell in cells]


def pair_table(
    examples: Examples, sources: np.ndarray, targets: np.ndarray, scores: np.ndarray
) -> pd.DataFrame:
    """`targets` and `scores` have a row for each source, in which -1 is a gap."""
    rows, ranks = np.nonzero(targets >= 0)
    ends = {"source": sources[rows], "target": targets[rows, ranks]}
    columns = {name: examples.ids[nodes] for name, nodes in ends.items()}
    columns |= {"rank": ranks + 1, "score": scores[rows, ranks]}
    if examples.kinds is not None:
        columns |= {f"{name}_type": examples.kinds[nodes] for name, nodes in ends.items()}
    return pd.DataFrame(columns).infer_objects()


def prediction_table(
    examples: Examples,
    values: np.ndarray,
    class_names: list[str] | None,
    is_multilabel: bool = False,
) -> pd.DataFrame:
    """`values` are measurements, or a row of probabilities for each example."""
    values = values[examples.order]
    columns: dict[str, Any] = {"id": examples.ids[examples.order], "prediction": values}
    if is_multilabel:
        columns["prediction"] = ["|".join(map(str, np.flatnonzero(row > 0.5))) for row in values]
    elif values.ndim == 2:
        names = np.array(class_names or range(values.shape[1]), object)
        columns |= {"prediction": names[values.argmax(1)], "probability": values.max(1)}
    if examples.kinds is not None:
        columns["type"] = examples.kinds[examples.order]
    return pd.DataFrame(columns).infer_objects()
