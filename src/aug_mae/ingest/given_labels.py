"""An estimator's `y`, with its gaps, as a label for each example."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aug_mae.errors import InputError
from aug_mae.ingest.labels import read_labels
from aug_mae.ingest.markers import Columns, without_markers
from aug_mae.ingest.raw_graph import RawGraph
from aug_mae.ingest.roles import Roles
from aug_mae.io.frames import is_frame, to_column
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table, as_text, listed
from aug_mae.options import Task


def read_y(
    raw: RawGraph, y: Any, graph: Any, features: Any, task: Task | None, reading: Reading
) -> tuple[np.ndarray, list[str] | None, list[Any] | None]:
    """The labels, the classes' names, and the classes as `y` has them."""
    if y is None or (np.ndim(y) != 1 and not isinstance(y, dict)):
        raise InputError("`y` must be one column of labels, with None or NaN where one is unknown.")
    y = pd.Series(
        y
        if isinstance(y, dict | pd.Series)
        else np.asarray(y, object if isinstance(y, list) else None)
    )
    y = y.astype(object) if y.dtype == "category" else y
    rows = _rows_of(raw, y, is_frame(graph), features)
    table = Table("`y`", [str(y.name or "y")], [as_text(to_column(y))])
    (table,) = without_markers([Columns(table, [], 0)], Roles(), reading)
    cells = table.text(0).take(pa.array(rows, mask=rows < 0)).fill_null("")
    labels, names = read_labels(cells, "the values of `y`", table.names[0], task, reading)
    if names is None:
        return labels, None, None
    first = np.unique(labels, return_index=True)[1][-len(names) :]
    values = [own.item() if isinstance(own, np.generic) else own for own in y.iloc[rows[first]]]
    is_plain = all(isinstance(own, str | int | float) for own in values)
    return labels, names, values if is_plain else list(names)


def _rows_of(raw: RawGraph, y: pd.Series, is_edge_table: bool, features: Any) -> np.ndarray:
    """Each example's place in `y`, or -1. It follows the node table's rows, or else its index."""
    count = len(raw.ids)
    order = np.arange(len(raw.ids)) if raw.output_order is None else raw.output_order
    frames = features.values() if isinstance(features, dict) else features
    frames = list(frames) if isinstance(features, dict | list | tuple) else [features]
    frames = frames if all(map(is_frame, frames)) and raw.offsets is None else []
    is_counting, start = y.index.equals(pd.RangeIndex(len(y))), None
    fitting = [
        place
        for place, frame in enumerate(frames)
        if len(frame) == len(y) and (is_counting or y.index.equals(getattr(frame, "index", None)))
    ]
    if is_edge_table and len(fitting) == 1:
        start = sum(map(len, frames[: fitting[0]]))
    elif (
        is_counting
        and len(y) == count
        and (not is_edge_table or (features is not None and raw.offsets is None))
    ):
        start = 0
    if start is not None:
        places = order.argsort() - start
        return np.where((places >= 0) & (places < len(y)), places, -1)
    return _by_id(raw, y, is_counting)


def _by_id(raw: RawGraph, y: pd.Series, is_counting: bool) -> np.ndarray:
    ids, index = pd.Index(map(str, raw.ids)), y.index
    if isinstance(index, pd.MultiIndex) and raw.kinds is not None:
        ids = pd.MultiIndex.from_arrays([np.array(list(raw.by_kind))[raw.kinds], ids])
        index = pd.MultiIndex.from_tuples([tuple(map(str, own)) for own in index])
    else:
        index = pd.Index(map(str, index))
    fix = "Give a Series with the ids as its index, or with a kind and an id where kinds share ids."
    if not index.is_unique:
        raise InputError(f"The index of `y` repeats {listed(index[index.duplicated()])}. {fix}")
    rows = index.get_indexer(ids)
    found = np.bincount(rows[rows >= 0], minlength=len(y))
    if (found > 1).any():
        raise InputError(f"Several nodes have the ids {listed(index[found > 1])}. {fix}")
    # A label of a node with no edge may well be there, but counted rows must all find their node.
    if (found == 0).mean() > (0 if is_counting else 0.5) or (is_counting and len(y) != len(ids)):
        raise InputError(f"It is not clear whose the {len(y):,} labels in `y` are. {fix}")
    return rows
