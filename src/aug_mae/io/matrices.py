"""Adjacency matrices: in SciPy's and MATLAB's files, and as a table of text."""

import io
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
import scipy.sparse as sp

from aug_mae.errors import InputError
from aug_mae.io.delimited import Cells
from aug_mae.io.feature_files import load_array
from aug_mae.io.graph_tables import GraphTables, from_matrix
from aug_mae.io.numbers import NumberReader, is_missing, is_number
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table, listed, matches

log = logging.getLogger(__name__)

_SAMPLE = 50
_ZERO = re.compile(r"(?i)0*[.,]?0*|false")


def read_matrix_market(text: bytes, origin: str) -> GraphTables:
    text = re.sub(rb"^\s*%+", b"%%", text, count=1)  # Network Repository writes only one.
    *_, count, _, _, _ = scipy.io.mminfo(io.BytesIO(text))
    if count > len(text):
        raise ValueError(f"it declares {count:,} entries, more than it can hold")
    return from_matrix(scipy.io.mmread(io.BytesIO(text), spmatrix=False), origin, first_id=1)


def read_npz(content: bytes, origin: str) -> GraphTables:
    matrix = load_array(content, origin)
    if not sp.issparse(matrix) and matrix.shape != matrix.shape[:1] * 2:
        raise InputError(
            f"{origin} is an array of shape {matrix.shape}, and no square adjacency. Save a list "
            "of edges as CSV, or a two-mode matrix with scipy.sparse.save_npz."
        )
    return from_matrix(matrix, origin)


def read_matlab(content: bytes, origin: str) -> GraphTables:
    variables = scipy.io.loadmat(io.BytesIO(content), spmatrix=False, simplify_cells=True)
    found = dict(_matrices(variables))
    chosen = [name for name, m in found.items() if m.shape[0] == m.shape[1]] or list(found)
    if len(chosen) != 1:
        raise InputError(
            f"The MATLAB file {origin} has {len(chosen)} matrices that could be the graph "
            f"({listed(chosen)}). Save the adjacency alone."
        )
    matrix = found[chosen[0]]
    if not sp.issparse(matrix) and min(matrix.shape) <= 3 < max(matrix.shape):
        raise InputError(f"{chosen[0]} in {origin} may be a list of edges. Save it as CSV.")
    log.info("%s: the graph is its matrix %r.", origin, chosen[0])
    return from_matrix(matrix, origin)


def _matrices(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _matrices(value)
        elif getattr(value, "ndim", 0) == 2 and value.dtype.kind in "biuf":
            yield name, value


def as_matrix(cells: Cells, reading: Reading) -> GraphTables | None:
    """The graph if the cells are an adjacency matrix, and None if they can be a list of edges."""
    body, rows, columns = _margins(cells, reading.header)
    is_told = reading.shape == "matrix" or _share_their_names(rows, columns, body.origin)
    sample = [column[:_SAMPLE] for column in body.columns[:_SAMPLE]] if len(body) else []
    is_numeric = sample and all(_are_entries(column).all() for column in sample)
    if not is_told and (not is_numeric or len(cells.table.names) < 3):
        return None
    is_square = len(body) == len(body.names)
    if not is_told and not is_square and not _is_mostly_zero(body):
        _require_no_turned_list(cells.table)
        return None

    reader = NumberReader(body, reading)
    vectors = (np.nan_to_num(reader.read(i))[:, None] for i in range(len(body.names)))
    matrix = sp.hstack([sp.csc_array(vector) for vector in vectors], format="csr")
    is_binary = bool((matrix.data == 1).all()) and len(body.names) > 2
    rows = None if rows is None else rows.to_pylist()
    if not (is_told or is_binary or (is_square and is_like_adjacency(matrix))):
        if not _is_mostly_zero(body):
            return None
        raise InputError(
            f"{body.origin} may be an adjacency matrix or a list of edges. "
            "Add `shape='matrix'` or `shape='edges'`."
        )
    log.info("%s: an adjacency matrix of %d by %d.", body.origin, *matrix.shape)
    if is_square and (rows is None or columns is None):
        rows = columns = rows or columns
    return replace(from_matrix(matrix, body.origin, rows, columns), has_rows=True)


def has_named_margins(cells: Cells, reading: Reading) -> bool:
    """Whether the rows and the columns have the same names, as only a matrix's have."""
    body, rows, columns = _margins(cells, reading.header)
    return _share_their_names(rows, columns, body.origin)


def is_like_adjacency(square: sp.csr_array) -> bool:
    """Symmetric, or with an empty diagonal too long to be chance."""
    return not (square != square.T).nnz or (square.shape[0] > 3 and not square.diagonal().any())


def _margins(cells: Cells, has_header: bool | None) -> tuple[Table, Any, Any]:
    """The cells inside, the names of the rows if there are any, and those of the columns."""
    table = cells.table
    start = np.transpose(
        [np.asarray(pc.not_equal(c[:_SAMPLE], "")) for c in table.columns[:_SAMPLE]]
    )
    # A spreadsheet pads a title with empty cells. A corner is empty, and what follows it is not.
    titles = (
        int(start[:, 1:].any(1).argmax())
        if start[0, 0] and _are_names([table.columns[0][0].as_py()])
        else 0
    )
    table = replace(table, columns=[column[titles:] for column in table.columns])
    top = [column[0].as_py() for column in table.columns]
    if len(top) > 1 and not top[-1] and not any(table.columns[-1][:_SAMPLE].to_pylist()):
        table, top = table.select(range(len(top) - 1)), top[:-1]  # Each row ends in a separator.
    side = table.columns[0][: max(len(top), _SAMPLE) + 1].to_pylist()
    if cells.above and len(cells.above[-1]) == len(top) - 1:  # As R writes it, with no corner.
        return table.select(range(1, len(top))), table.columns[0], cells.above[-1]

    is_cornered = len(top) > 2 and (not top[0] or (_are_ids(top[1:]) and top[1:] == side[1:]))
    if has_header is None:
        has_header = is_cornered or _are_names(top[1:])
        has_header |= len(table) == len(top) + 1 and _are_ids(top)
    has_names = (is_cornered and has_header) or _are_names(side[has_header:])
    body = table.select(range(has_names, len(top))) if len(top) > 1 else table
    body = Table(body.origin, body.names, [c[int(has_header) :] for c in body.columns], False)
    rows = table.columns[0][int(has_header) :] if has_names else None
    return body, rows, top[has_names:] if has_header else None


def _share_their_names(rows: Any, columns: list[str] | None, origin: str) -> bool:
    """If most names head both a row and a column, then all must."""
    if rows is None or columns is None or len(columns) < 3 or len(rows) > 2 * len(columns):
        return False
    rows = rows.to_pylist()
    if len({name.lower() for name in rows} & {name.lower() for name in columns}) <= 0.6 * len(rows):
        return False
    if odd := sorted(set(rows) ^ set(columns)):
        if not _are_names(odd):  # Two kinds of node may both be numbered.
            return False
        raise InputError(
            f"{origin} looks like an adjacency matrix, but {listed(odd, 4)} each head only a row "
            "or only a column. Give both the same names."
        )
    return len(set(rows)) == len(rows)


def _are_names(cells: list[str]) -> bool:
    return not _are_entries(pa.array(cells, pa.string())).all()


def _are_entries(texts: Any) -> np.ndarray:
    return is_number(texts) | is_missing(texts) | matches(texts, "(?i)true|false")


def _are_ids(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(cell.isdigit() for cell in cells)


def _is_mostly_zero(body: Table) -> bool:
    """In a list of edges, the first two columns are ids, and few of them are 0."""
    if len(body.names) < 3:
        return False
    starts = [column[:1000].to_pylist() for column in body.columns[:3]]
    zeros = [np.mean([bool(_ZERO.fullmatch(cell)) for cell in s]) for s in starts]
    return bool(min(zeros[:2]) >= 0.25 and np.mean(zeros) >= 0.3)


def _require_no_turned_list(table: Table) -> None:
    lines = list(zip(*(column[:4].to_pylist() for column in table.columns), strict=True))
    is_wide = len(lines) in (2, 3) and len(table.names) > 2 * len(lines)
    if is_wide and all(cell.isdigit() for line in lines[-2:] for cell in line):
        raise InputError(
            f"The edges of {table.origin} seem to run along its rows, as in an edge_index. Save "
            "it transposed, or add `shape='edges'` if each row is an edge."
        )
