"""Cells that stand for "unknown", such as `-1`, `-999` or `None`, and may also be real values."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.ingest.roles import Roles
from aug_mae.io.numbers import NumberReader, is_gap, is_missing, is_typed_number
from aug_mae.io.reading import Reading
from aug_mae.io.table import Column, Table, factorise, listed, matches

log = logging.getLogger(__name__)

_NUMBERS = [-1, *(sign * (10**digits - 1) for sign in (-1, 1) for digits in range(2, 10))]
_WRITTEN_NUMBER = r".*9\D?9.*|\D*[-(\x{2212}]\D*1([.,]0*)?(\D.*)?"  # However they are spelled.
# What programs write for a gap, and nobody calls a class.
_NEVER_A_CLASS = r"(?i)|na|n/a|n\.a\.|nan|<na>|null|#n/a|\\n|\?"
_UNLABELLED = r"(?i)unlabell?ed|unassigned|no label"
_LEVELS_OF_A_SCALE = 5  # Beside fewer values, -1 is one more step of a feature's scale.


class Columns(NamedTuple):
    """A table, the positions of the columns that the model reads, and that of its labels."""

    table: Table
    inputs: list[int]
    label: int | None = None


def without_markers(parts: list[Columns], roles: Roles, reading: Reading) -> list[Table]:
    """The tables with each marker blanked. If `missing` does not say, a doubtful one is refused.

    All are named in one message, so that its advice settles them all.
    """
    for part in parts:
        declared = part.table.declared.items()
        reading.as_written.update({name: True for name, kind in declared if kind != "ignore"})
    if reading.missing is not None:
        return [
            _blanked(NumberReader(part.table, reading), _named_markers(part, reading))
            for part in parts
        ]

    doubts, tables, sure = dict[str, list[str]](), [], list[str]()
    for table, inputs, label in parts:
        reader, gaps = NumberReader(table, reading), {}
        if label is not None:
            gaps[label], doubtful = _label_markers(reader, label, roles.was_read)
            doubts[table.place(label)] = doubtful
            sure += gaps[label]
        for position in () if roles.was_read else inputs:
            doubts[table.place(position)] = _feature_markers(reader, position, roles.has_model)
        tables.append(_blanked(reader, gaps))
    if doubts := {place: cells for place, cells in doubts.items() if cells}:
        found = "; ".join(f"{listed(cells)} in {place}" for place, cells in [*doubts.items()][:5])
        markers = list(dict.fromkeys([*(c for cells in doubts.values() for c in cells), *sure]))
        raise InputError(
            f"These cells may mark what is unknown: {found}. If they do, add `missing={markers}`. "
            f"If they are values, add `missing={list(dict.fromkeys(sure))}`."
        )
    if sure:
        log.info("Among the labels, %s counts as none.", listed(dict.fromkeys(sure)))
    return tables


def _named_markers(part: Columns, reading: Reading) -> dict[int, list[str]]:
    """`missing` for each column. In a feature, -1 among other numbers that low is one of them."""
    markers = dict.fromkeys(part.inputs, reading.missing or [])
    negative = [cell for cell in reading.missing or () if re.fullmatch(r"-\d+(\.\d*)?", cell)]
    reader = NumberReader(part.table, reading)
    for position in part.inputs if negative else ():
        name = part.table.names[position]
        is_new = name not in reading.kept_markers and _are_markers(reader, position, negative).any()
        if is_new and reader.numeric_share(position) == 1:
            values = reader.read(position)
            lowest = np.nanmin(values[~np.isin(values, list(map(float, negative)))], initial=0)
            reading.kept_markers[name] = [cell for cell in negative if lowest <= float(cell) / 2]
            if kept := reading.kept_markers[name]:
                log.info(
                    "In %s, %s is a number like its others.",
                    part.table.place(position),
                    listed(kept),
                )
        markers[position] = [
            c for c in markers[position] if c not in reading.kept_markers.get(name, ())
        ]
    return markers if part.label is None else markers | {part.label: reading.missing or []}


def _label_markers(
    reader: NumberReader, position: int, was_read: bool
) -> tuple[list[str], list[str]]:
    """The cells that surely mean no label, and those that may be a class or a measurement."""
    texts = factorise(reader.table.text(position))[1]
    texts = texts.filter(pc.not_equal(texts, ""))
    if was_read:
        return texts.filter(is_missing(texts)).to_pylist(), []
    if reader.numeric_share(position) == 1:
        return texts.filter(is_gap(texts)).to_pylist(), _numbers_apart(reader.read(position), 2)
    is_sure = matches(texts, _NEVER_A_CLASS)
    if matches(texts.filter(~is_sure), "[A-Z]{2}").all():  # NA is a continent, and a country.
        is_sure &= ~matches(texts, "NA")
    is_doubtful = is_gap(texts) | matches(texts, f"-1|-9{{2,9}}|{_UNLABELLED}")
    return texts.filter(is_sure).to_pylist(), texts.filter(is_doubtful & ~is_sure).to_pylist()


def _feature_markers(reader: NumberReader, position: int, has_model: bool) -> list[str]:
    name, column = reader.table.names[position], reader.table.columns[position]
    if name in reader.reading.as_written or not _has_marker_number(column):
        return []
    if reader.numeric_share(position) == 1 and (
        found := _numbers_apart(reader.read(position), _LEVELS_OF_A_SCALE)
    ):
        return found
    if not has_model:  # Here it is a value among others, and so it stays in later data.
        reader.reading.as_written[name] = True
    return []


def _has_marker_number(column: Column) -> bool:
    if is_typed_number(column):
        return bool(np.isin(np.asarray(column.cast(pa.float64(), safe=False)), _NUMBERS).any())
    return column.type == "string" and bool(matches(column.fill_null(""), _WRITTEN_NUMBER).any())


def _numbers_apart(values: np.ndarray, levels: int) -> list[str]:
    """Those of `_NUMBERS` that are the only negative values, or lie far beyond all others."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_candidate = np.isin(distinct, _NUMBERS)
    others, found = distinct[~is_candidate], []
    for value, count in zip(distinct[is_candidate], counts[is_candidate], strict=True):
        if len(others) < (levels if value == -1 else 2):
            continue
        is_far = abs(value) > (3 if count > 2 else 10) * np.abs(others).max()
        if value < 0 <= others[0] or (is_far and value != -1):
            found.append(f"{value:.0f}")
    return found


def _blanked(reader: NumberReader, markers: dict[int, list[str]]) -> Table:
    columns = list(reader.table.columns)
    for position, cells in markers.items():
        if cells and (is_marker := _are_markers(reader, position, cells)).any():
            blank = "" if columns[position].type == "string" else None
            columns[position] = pc.if_else(is_marker, blank, columns[position])
    return replace(reader.table, columns=columns)


def _are_markers(reader: NumberReader, position: int, markers: list[str]) -> np.ndarray:
    """`unknown` also stands for `Unknown`, and `-999` for `-999.0` or `(999)`."""
    table, found = reader.table.select([position]), np.zeros(len(reader.table), bool)
    if (column := table.columns[0]).type == "string":
        spellings = pa.array([marker.lower() for marker in markers], pa.string())
        found = np.asarray(pc.is_in(pc.utf8_lower(column), spellings))
        table = replace(table, columns=[pc.if_else(found, "", column)])
    elif not is_typed_number(column):
        return found
    numbers = []
    for marker in markers:
        with suppress(ValueError):
            numbers.append(float(marker))
    with suppress(InputError):  # Whatever reads the column later says what is wrong with it.
        if numbers and (own := NumberReader(table, reader.reading)).numeric_share(0) == 1:
            found = found | np.isin(own.read(0), numbers)
    return found
