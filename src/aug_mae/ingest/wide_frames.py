"""DataFrames whose rows are nodes and not edges: a matrix, or each node with its neighbours."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from aug_mae.errors import InputError
from aug_mae.ingest.roles import Roles, named_ends
from aug_mae.io.frames import from_frame
from aug_mae.io.graph_tables import SOURCE, TARGET, GraphTables, from_matrix, from_networkx
from aug_mae.io.matrices import is_like_adjacency
from aug_mae.io.networks import from_neighbour_lists
from aug_mae.io.table import one_column
from aug_mae.options import Shape

_ORIGIN = "the DataFrame"
_SAMPLED_ROWS = 200


def as_graph(frame: Any, roles: Roles, shape: Shape | None) -> nx.Graph | GraphTables | None:
    """A graph of one kind, the tables of one with two, or None if each row is an edge."""
    if shape == "sif":
        raise InputError("`shape='sif'` is for files. Name a DataFrame's `source` and `target`.")
    if shape in ("matrix", "adjlist") and roles.source is not None:
        raise InputError(f"With `shape={shape!r}`, no columns are the ends. Leave out `source`.")
    if shape == "edges" or roles.source is not None or roles.graph_id is not None:
        return None
    if shape == "adjlist":
        table = from_frame(frame, _ORIGIN)
        cells = [table.text(i).to_pylist() for i in range(len(table.names))]
        if table.index is not None and table.index[0]:  # It has become the last column.
            cells.insert(0, cells.pop())
        graph = from_neighbour_lists([list(row) for row in zip(*cells, strict=True)], _ORIGIN)
        return from_networkx([graph], _ORIGIN, both_ways=False)
    if not isinstance(frame, pd.DataFrame):
        if shape is None:
            return None
        frame = pa.table(frame).to_pandas()

    frame = _with_row_names(frame) if shape == "matrix" else frame
    if len(frame) == frame.shape[1] and set(map(str, frame.index)) == set(frame.columns):
        frame = frame.set_axis(frame.index.map(str))  # read_csv makes numbers of the rows' ids.
    is_numeric = all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
    if shape == "matrix" and not is_numeric:
        raise InputError("A matrix holds numbers alone. Make the names of its rows its index.")
    if shape is None and (frame.shape[1] < 3 or not is_numeric):
        return None
    if not roles.bipartite and _is_adjacency(frame, is_told=shape == "matrix"):
        return nx.from_pandas_adjacency(frame.fillna(0).astype(float), nx.DiGraph)
    if shape is None and not _is_like_matrix(frame):
        return None
    if shape is None and not roles.bipartite:
        raise InputError(
            "The DataFrame looks like a matrix, and not like a row for each edge. Add "
            "`bipartite=True` if its rows and its columns are two kinds of node. If each row is "
            "an edge, name its ends with `source` and `target`, and add `shape='edges'`."
        )
    names = [list(map(str, own)) for own in (frame.index, frame.columns)]
    edges = from_matrix(frame.to_numpy(float, na_value=0), _ORIGIN, names[0], names[1]).edges
    sides = zip((SOURCE, TARGET), names, strict=True)
    return GraphTables(edges, [one_column(_ORIGIN, end, own) for end, own in sides])


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """A matrix that was read with no `index_col` has them in its first column."""
    first = frame.iloc[:, 0]
    has_own_index = not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None
    is_square = len(frame) == frame.shape[1] and pd.api.types.is_numeric_dtype(first)
    if has_own_index or is_square or first.dtype.kind in "fb" or not first.is_unique:
        return frame
    return frame.set_index(frame.columns[0])


def _is_adjacency(frame: pd.DataFrame, is_told: bool) -> bool:
    """Whether its rows and its columns are the same nodes."""
    if not len(frame) == frame.shape[1] == len(set(frame.index) & set(frame.columns)):
        return False
    if is_told or list(frame.columns) != list(range(len(frame))):
        return True
    values = frame.to_numpy(float, na_value=0)
    return bool(values.max() <= 1 or is_like_adjacency(sp.csr_array(values)))


def _is_like_matrix(frame: pd.DataFrame) -> bool:
    """In a list of edges, the first two columns are ids, and few of them are 0 or empty."""
    if len(frame) < 2 or named_ends(list(map(str, frame.columns))):
        return False
    values = frame.head(_SAMPLED_ROWS).to_numpy(float, na_value=0)
    zeros = np.mean(values == 0, axis=0)
    return bool(zeros[:2].min() >= 0.25 and zeros.mean() >= 0.3)
