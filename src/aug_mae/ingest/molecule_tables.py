"""Tables with a column of SMILES, and perhaps of ids, labels and a split."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aug_mae.errors import InputError
from aug_mae.ingest.labels import read_labels
from aug_mae.ingest.markers import Columns, without_markers
from aug_mae.ingest.molecules import parse
from aug_mae.ingest.roles import Roles
from aug_mae.io.delimited import Cells
from aug_mae.io.header import apply_header
from aug_mae.io.readers import read_nodes
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table, listed, loose
from aug_mae.options import ColumnName, Task

log = logging.getLogger(__name__)

_TRIED_ROWS = 50


def read_table(path: Path, reading: Reading) -> Table:
    if not path.exists():
        raise InputError(f"There is no file {path}, which `molecules` names. Check the path.")
    if not isinstance(cells := read_nodes(path, reading), Cells):
        return cells
    if cells.with_blanks is not None:
        cells = replace(cells, table=cells.with_blanks)
    first = [cell for column in cells.table.columns for cell in column[:1].to_pylist()]
    is_named = any("smiles" in cell.lower() for cell in first) or not any(map(parse, first))
    return apply_header(
        cells, lambda _: False, [], told=is_named if reading.header is None else reading.header
    )


def smiles_column(table: Table, asked: ColumnName | None) -> int:
    """The one of that name or, failing that, the only one that holds molecules."""
    if asked is not None:
        return table.find(asked, "`smiles`")
    if (position := table.lookup("smiles")) is not None:
        return position
    found = [
        position
        for position in range(len(table.names))
        if "smiles" in loose(table.names[position]) or _holds_molecules(table, position)
    ]
    if len(found) != 1:
        has = (
            f"SMILES in {listed(table.names[i] for i in found)}" if found else "no column of SMILES"
        )
        raise InputError(f"{table.origin} has {has}. Name the one to read with `smiles`.")
    return found[0]


def _holds_molecules(table: Table, position: int) -> bool:
    """A column of flags such as `N`, or of elements, would parse too."""
    cells = table.columns[position][:_TRIED_ROWS].to_pylist()
    parsed = (parse(cell) for cell in cells if isinstance(cell, str))
    return 2 * sum(own is not None and own.GetNumAtoms() > 1 for own in parsed) > len(cells)


def labels_of(
    table: Table, names: Sequence[ColumnName], task: Task | None, reading: Reading
) -> tuple[np.ndarray, list[str] | None]:
    """One column with its classes' names, or several with their own names."""
    positions = [table.find(name, "`label`") for name in names]
    tables = without_markers([Columns(table, [], own) for own in positions], Roles(), reading)
    columns = [
        read_labels(own.text(i), table.place(i), table.names[i], task, reading)
        for own, i in zip(tables, positions, strict=True)
    ]
    if len(columns) == 1:
        return columns[0]
    if {len(classes or ()) for _, classes in columns} not in ({0}, {2}):
        raise InputError(
            "Several labels must all have two classes, or all be numbers. Give fewer to `label`, "
            "or add `task='regression'`."
        )
    values = np.column_stack([own for own, _ in columns])
    values = values if values.dtype.kind == "f" else values.astype(np.int8)
    return values, [table.names[i] for i in positions]
