"""Text that a spreadsheet would run as a formula, and the apostrophe that keeps it text."""

import numpy as np
import pyarrow.compute as pc

from aug_mae.io.table import Column, matches

_FORMULA = r"(?s)('*[\s\pZ]*[=+\-@]|'*[\t\r]).*"
_SIGNED_NUMBER = r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?"


def are_formulas(column: Column) -> np.ndarray:
    column = column.fill_null("")
    return matches(column, _FORMULA) & ~matches(column, _SIGNED_NUMBER)


def escaped(column: Column) -> Column:
    quoted = pc.replace_substring_regex(column, "^", "'", max_replacements=1)
    return pc.if_else(are_formulas(column), quoted, column)


def unescaped(column: Column) -> Column:
    """The inverse of `escaped`, so that our own files join the user's."""
    is_quoted = pc.starts_with(column, "'")
    if not pc.any(is_quoted).as_py():
        return column
    bare = pc.utf8_slice_codeunits(column, 1)
    return pc.if_else(np.asarray(is_quoted) & are_formulas(bare), bare, column)
