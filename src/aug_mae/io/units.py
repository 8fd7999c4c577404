"""Quantities, such as `70 kg`. In one unit they are numbers, and in several they are refused."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.io.table import Table, listed, matches

# In place of `\pL`, whose 600 ranges would take 30 ms to compile for each column.
_LETTER = r"A-Za-z\x{b5}\x{c0}-\x{d6}\x{d8}-\x{1fff}\x{2126}\x{3040}-\x{d7ff}"
# As in `R$ 5`, `EUR 5`, or a number that a spreadsheet holds as text.
_BEFORE = rf"""(?:[{_LETTER}]{{1,2}}\p{{Sc}}|USD|EUR|GBP|CHF|'|=")\p{{Zs}}?"""
# A lone letter with no space before it is more often part of a code, as in `4G` or `7A`.
_AFTER = (
    rf"\p{{Zs}}[{_LETTER}°][{_LETTER}°²³/.]{{0,11}}|[{_LETTER}°][{_LETTER}°²³/]{{1,9}}"
    r'|[mgshlLkKM°"]'
)
_NUMBER = r"[-+\p{Sc}]*\d(?:[\d\p{Zs}.,]*\d)?"
_QUANTITY = rf"(?P<before>{_BEFORE})?(?P<number>{_NUMBER})(?P<after>{_AFTER})?"
_SAMPLED_CELLS = 200
_MOST_UNITS = 6  # With more, the cells are codes or addresses.


def without_unit(texts: pa.Array, is_gap: Callable[[Any], np.ndarray]) -> tuple[pa.Array, str]:
    """The bare numbers and their unit, if they all have the same. Else `texts` and no unit."""
    sample = texts[:_SAMPLED_CELLS]
    if matches(sample, r"[-+.,\d]*").all() or len(_units_of(sample.filter(~is_gap(sample)))) != 1:
        return texts, ""
    if len(found := _units_of(texts.filter(~is_gap(texts)))) != 1:
        return texts, ""
    return pc.replace_substring_regex(texts, f"^{_QUANTITY}$", r"\2"), next(iter(found))


def _units_of(cells: pa.Array) -> dict[str, str]:
    """An example of each unit, if most cells have one. `year` and `Years` are the same."""
    parts = pc.extract_regex(cells, f"^{_QUANTITY}$")
    if parts.null_count > len(cells) / 2:
        return {}
    cells, parts = cells.filter(parts.is_valid()), parts.drop_null()
    written = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    has_unit = pc.not_equal(written, "")
    if 2 * (pc.sum(has_unit).as_py() or 0) <= len(has_unit) or not len(cells):
        return {}
    examples = {}
    for unit in written.filter(has_unit).unique()[:_SAMPLED_CELLS].to_pylist():
        key = unit.strip().rstrip(".")
        key = key.lower() if len(key) > 1 else key
        key = key.removesuffix("s") if len(key) > 2 else key
        examples[key] = cells[pc.index(written, unit).as_py()].as_py()
    return examples


def require_one_unit(cells: pa.Array, table: Table, position: int) -> None:
    """For a column's distinct cells, which were not read as numbers."""
    cells = cells[:1000]
    if matches(cells, _QUANTITY).mean() > 0.8 and 1 < len(found := _units_of(cells)) <= _MOST_UNITS:
        raise _mixed(list(found.values()), table, position, "categories")


def require_one_sign(texts: pa.Array, table: Table, position: int) -> None:
    """`5` beside `$7` is dollars, but `0.05` beside `7%` may be either."""
    signs = pc.replace_substring_regex(texts, r"[^\p{Sc}%]+", "")
    distinct = [sign for sign in pc.unique(signs).to_pylist() if sign]
    examples = [texts[pc.index(signs, sign).as_py()].as_py() for sign in distinct]
    if distinct == ["%"]:
        examples += texts.filter(matches(texts, r"-?0?[.,]\d+"))[:1].to_pylist()
    if len(examples) > 1:
        raise _mixed(examples, table, position, "numbers")


def _mixed(examples: list[str], table: Table, position: int, option: str) -> InputError:
    name = table.names[position]
    return InputError(
        f"In {table.place(position)}, {listed(examples)} differ in their unit. Convert them to "
        f"one, or add `ignore={[name]}`, or `{option}={[name]}` to take them as they stand."
    )
