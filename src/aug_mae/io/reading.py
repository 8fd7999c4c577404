"""The options that say how a user's files are written."""

import codecs
import re
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from aug_mae.errors import InputError, require_choice
from aug_mae.options import CellOptions, Decimal, FileOptions, Shape

# What reading fills in, and no user gives.
LEARNED = ("marks", "units", "orders", "as_written", "kept_markers")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# No quote or line break. Several characters are neither a word nor a pattern, such as `\s+`.
_SEPARATOR = r'(?a)(?!\w\w+$|.+\\|\\.)[^"\r\n\x80-\U0010ffff]+'


@dataclass(kw_only=True)
class Reading(FileOptions, CellOptions):
    """Each option is found from the file if it is None.

    Attributes:
        as_written: The columns of numbers that are known to have no marker and no mixed units.
        kept_markers: For a column, those of `missing` that are ordinary numbers in it.
        marks: Each column's decimal mark. Reading fills it in, and falls back on it when in doubt.
        units: The unit in which each column of durations or quantities was first read.
        orders: For things that count by their position, their names as they first came.
    """

    missing: list[str] | None = None
    as_written: dict[str, bool] = field(default_factory=dict)
    kept_markers: dict[str, list[str]] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    orders: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.missing is not None:  # A user may give numbers, or a single cell.
            cells: Any = [self.missing] if isinstance(self.missing, str | Real) else self.missing
            self.missing = [str(cell) for cell in cells]
        require_choice("`decimal`", self.decimal or ".", Decimal)
        require_choice("`shape`", self.shape or "edges", Shape)
        if self.delimiter is not None and not re.fullmatch(_SEPARATOR, self.delimiter):
            raise InputError(
                "`sep` must be one ASCII character, tab, space, or several signs such as '::', "
                f"got {self.sep!r}"
            )
        try:
            codecs.encode("", self.encoding or "utf-8").hex()
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"`encoding` {self.encoding!r} is unknown. Use a name such as utf-8 or cp1251."
            ) from error

    @staticmethod
    def learned_in(state: dict[str, Any]) -> dict[str, Any]:
        """A copy of what the reading of a checkpoint's data filled in."""
        return {name: deepcopy(state["reading"][name]) for name in LEARNED}

    @property
    def delimiter(self) -> str | None:
        return _SEPARATOR_NAMES.get(self.sep or "", self.sep)
