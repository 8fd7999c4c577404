"""Answers as DataFrames, under the user's own ids and in their order."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aug_mae.arrays import Examples, with_skipped_rows
from aug_mae.errors import InputError
from aug_mae.io.table import as_text

MAX_LISTED_CLASSES = 20


def find_rows(
    examples: Examples, wanted: Any, is_preferred: np.ndarray | None = None
) -> np.ndarray | None:
    """The rows of one id or several, each of which may be a pair of a kind and an id.

    Of the rows that share an id, those that are preferred, if any is.
    """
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
        found += [row for row in own if is_preferred is not None and is_preferred[row]] or own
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
    predicted: np.ndarray,
    values: np.ndarray,
    is_known: np.ndarray,
    names: list[str] | None,
    skipped: list[tuple[int, str]] | None = None,
) -> pd.DataFrame:
    """`predicted` are classes, measurements, or several columns of flags or of measurements.

    `values` are the probabilities of the classes or of the flags, which `names` name.
    """
    titles = np.array(names or range(values[:1].size), object)
    is_measured, columns = predicted.dtype.kind == "f", dict[str, Any]()
    if predicted.ndim == 2 and is_measured:
        columns = {f"prediction_{name}": own for name, own in zip(titles, predicted.T, strict=True)}
    elif predicted.ndim == 2:
        columns["prediction"] = np.array(
            ["|".join(map(str, titles[row == 1])) for row in predicted], object
        )
    elif is_measured:
        columns["prediction"] = predicted
    else:
        chances = np.take_along_axis(values, predicted[:, None], 1)[:, 0]
        columns = {"prediction": titles[predicted], "probability": chances}
    if examples.kinds is not None:
        columns["type"] = examples.kinds
    if not is_measured and (len(titles) <= MAX_LISTED_CLASSES or predicted.ndim == 2):
        columns |= {f"probability_{name}": own for name, own in zip(titles, values.T, strict=True)}
    examples, (*tables, known) = with_skipped_rows(
        examples, skipped, *columns.values(), is_known.astype("f4")
    )
    columns = {
        "id": examples.ids,
        **dict(zip(columns, tables, strict=True)),
        "is_known": known == 1,
    }
    return pd.DataFrame(
        {name: own[examples.order] for name, own in columns.items()}
    ).infer_objects()
