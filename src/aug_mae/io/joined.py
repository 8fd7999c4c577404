"""Files that were joined end to end, and so have their header more than once."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.io.numbers import is_number
from aug_mae.io.table import Table, listed

_SAMPLED_COLUMNS = 8
_SAMPLED_ROWS = 100


def without_later_headers(table: Table) -> Table:
    """They may differ in letter case. One with the names in another order is refused."""
    if is_number(pa.array(table.names)).all():  # Under pandas' header `0,1`, that row is an edge.
        return table
    any_name = pa.concat_arrays(list(map(_cases, table.names)))
    if not (starts_with_a_name := pc.sum(pc.is_in(table.columns[0], any_name)).as_py()):
        return table

    named = reduce(pc.and_, (pc.is_in(c, any_name) for c in table.columns[:_SAMPLED_COLUMNS]))
    rows, header = pc.indices_nonzero(named), [name.lower() for name in table.names]
    if len(header) == 2 and len(rows) < starts_with_a_name:
        return table  # As in a graph of words, where `source` is a node with other edges too.
    for row in rows[:_SAMPLED_ROWS].to_pylist():
        cells = [column[row].as_py().lower() for column in table.columns]
        if cells != header and sorted(cells) == sorted(header):
            raise InputError(
                f"{table.origin} has a second header, in another order: {listed(cells)}. "
                "Give the files that were joined the same order of columns."
            )
    return without_copies(table)


def without_copies(table: Table) -> Table:
    """Without the rows that spell the table's names."""
    if not pc.any(pc.is_in(table.columns[0], _cases(table.names[0]))).as_py():
        return table
    pairs = zip(table.columns, table.names, strict=True)
    return table.without_rows(reduce(pc.and_, (pc.is_in(c, _cases(name)) for c, name in pairs)))


def _cases(name: str) -> pa.Array:
    return pa.array([name, name.lower(), name.upper(), name.title()])
