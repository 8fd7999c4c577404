"""Columns that are the label again, under another name or in another code."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aug_mae.arrays import as_dense, sample_rows
from aug_mae.errors import InputError
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.io.frames import to_column
from aug_mae.io.table import Column, Table, as_text, factorise_spellings, listed, words

log = logging.getLogger(__name__)

_FEWEST_LABELS = 20  # Among fewer, a flag may agree with the labels by chance.
_SAMPLED_ROWS = (100, 10_000)  # The first sample rules out nearly every column.


def require_no_twin(raw: RawGraph, labels: Column, name: str) -> None:
    """`labels` has a cell for each example."""
    if twins := list(_twins(raw, labels, name, is_coded=False)):
        raise InputError(
            f"The column {listed(twins)} is the label {name!r} again, so the scores would mean "
            f"nothing. Add `ignore={twins}`, or name it in `categories` or `numbers` if it is a "
            "feature that is always known."
        )


def twins_of_y(raw: RawGraph, y: Any) -> list[str]:
    """The columns that equal an estimator's `y`, which goes by its index or else by the rows."""
    if isinstance(y, pd.DataFrame):
        return [twin for _, column in y.items() for twin in twins_of_y(raw, column)]
    values = np.asarray(y).ravel() if np.ndim(y) and np.size(y) == len(y) else np.empty(0)
    cells, name = to_column(values), str(getattr(y, "name", None) or "")
    order = np.arange(len(raw.ids)) if raw.output_order is None else raw.output_order
    places = [order.argsort()]
    if isinstance(y, pd.Series) and y.index.is_unique:
        places.append(y.index.astype(str).get_indexer(pd.Index(raw.ids).astype(str)))
    found: list[str] = []
    for rows in places:
        labels = as_text(cells.take(pa.array(rows, mask=(rows < 0) | (rows >= len(cells)))))
        found += _twins(raw, labels, name, is_coded=pa.types.is_integer(cells.type))
    return list(dict.fromkeys(found))


def twins_in_matrix(raw: RawGraph, y: Any, names: list[str]) -> list[str]:
    """The `names` of the matrix's columns that equal `y`. One that has no name is refused."""
    values = np.asarray(y)
    if raw.matrix is None or values.dtype.kind not in "biuf" or values.shape != (raw.num_nodes,):
        return []
    order = np.arange(raw.num_nodes) if raw.output_order is None else raw.output_order
    rows = sample_rows(len(values), 1000)
    rows = rows[~np.isnan(values[rows].astype(float))]
    if len(rows) < _FEWEST_LABELS or np.unique_counts(values[rows]).counts.max() > len(rows) - 5:
        return []
    likely = np.flatnonzero((values[rows[:50]] == as_dense(raw.matrix[order[rows[:50]]]).T).all(1))
    equal = [
        i for i in likely if (values[rows] == as_dense(raw.matrix[order[rows]][:, [i]]).T).all()
    ]
    if equal and not names:
        raise InputError(f"Column {equal[0]} of the features equals `y`. Take it out of them.")
    return [names[i] for i in equal]


def _twins(raw: RawGraph, labels: Column, name: str, is_coded: bool) -> Iterator[str]:
    """A real feature may tell the classes apart exactly too, so a twin needs one more sign."""
    if raw.offsets is not None:
        labels = labels.take(np.repeat(np.arange(len(labels)), np.diff(raw.offsets)))
    for table, own in _tables_with_labels(raw, labels):
        known = np.flatnonzero(np.asarray(own) != "")
        if len(known) < _FEWEST_LABELS:
            continue
        samples = [known[sample_rows(len(known), size)] for size in _SAMPLED_ROWS]
        for column_name, column in zip(table.names, table.columns, strict=True):
            if column_name in table.declared or not _is_plain(column):
                continue
            pairs = ((as_text(column.take(rows)), own.take(rows)) for rows in samples)
            if not all(_is_one_to_one(*pair) for pair in pairs):
                continue
            cells = as_text(column)
            is_equal = _is_equal(cells.take(samples[-1]), own.take(samples[-1]))
            if not is_equal and not _repeats(own.take(samples[-1])):
                continue
            is_blank_alike = len(known) < len(own) and np.array_equal(
                np.asarray(cells) == "", np.asarray(own) == ""
            )
            is_named_alike = bool(set(words(name)) & set(words(column_name)))
            if is_equal or is_blank_alike or is_named_alike or is_coded:
                yield column_name
            else:
                log.warning(
                    "%r tells the labels apart exactly. If it derives from them, add `ignore=%s`.",
                    column_name,
                    [column_name],
                )


def _tables_with_labels(raw: RawGraph, labels: Column) -> Iterator[tuple[Table, Column]]:
    if raw.attributes is not None:
        yield raw.attributes.table, labels
    for kind, values in enumerate(raw.by_kind.values()):
        if values.attributes is not None:
            yield values.attributes.table, labels.filter(raw.kinds == kind)


def _is_plain(column: Column) -> bool:
    return not pa.types.is_nested(column.type) and "binary" not in str(column.type)


def _is_one_to_one(first: Column, second: Column) -> bool:
    codes = np.stack([factorise_spellings(column)[0] for column in (first, second)])
    return len(np.unique(codes[0])) == len(np.unique(codes[1])) == np.unique(codes, axis=1).shape[1]


def _is_equal(first: Column, second: Column) -> bool:
    (a, a_texts), (b, b_texts) = map(factorise_spellings, (first, second))
    return len(a_texts) > 1 and a_texts.take(a).equals(b_texts.take(b))


def _repeats(labels: Column) -> bool:
    return 1 < len(labels.unique()) <= len(labels) / 4
