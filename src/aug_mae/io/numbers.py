"""Numbers as people write them: decimal commas, grouped thousands, units and missing cells."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.io import units
from aug_mae.io.reading import Reading
from aug_mae.io.table import Table, factorise, matches

_MISSING = r"(?i)|na|n/a|n\.a\.|nan|<na>|null|none|nil|#n/a|\\n|\?|\.|-+|\x{2013}|\x{2014}"
# Among numbers these are gaps too. Among words they may be a category.
_NO_NUMBER = _MISSING + "|unk|unknown|missing|undefined|tbd|n/d|not (available|known|applicable)"
SPREADSHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?|SPILL!|CALC!|#{2,})"
_INFINITE = r"(?i)[+-]?(inf|infinity|∞)"
_TRUE = "(?i)true|yes"
_FALSE = "(?i)false|no"
_GROUP = r"[ '\x{a0}\x{202f}\x{2019}]"
_SPACE = r"[\s\x{a0}\x{202f}]*"
_CURRENCY = r"\p{Sc}"
_SIGN = rf"{_SPACE}[{_CURRENCY}%]{_SPACE}"
_REWRITES = {
    "\u2212": "-",
    f"^({_CURRENCY}{_SPACE}-|-{_SPACE}{_CURRENCY})$": "0",  # Excel's accounting format.
    f"^([-+(]?){_SIGN}": r"\1",
    rf"{_SIGN}(\)?)$": r"\1",
    r"^\(([\d.,][^()]*)\)$": r"-\1",  # As accountants write.
}


def _pattern(decimal: str) -> str:
    mark, other = ("\\.", ",") if decimal == "." else (",", "\\.")
    whole = rf"\d+|[1-9]\d{{0,2}}(({other}\d{{3}})+|({_GROUP}\d{{3}})+)"
    return rf"[+-]?(({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


def is_missing(texts: Any) -> np.ndarray:
    return matches(texts, _MISSING)


def is_gap(texts: Any) -> np.ndarray:
    """Whether each is a word that stands for no number."""
    return matches(texts, _NO_NUMBER)


def is_number(texts: Any) -> np.ndarray:
    return matches(_plain(texts), "|".join(_PATTERNS.values()))


def _plain(texts: Any) -> Any:
    if not matches(texts, r"[-+\d.,eE]*").all():
        for pattern, replacement in _REWRITES.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def is_typed_number(column: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


class NumberReader:
    """Reads a table's columns. One column can show what `1,234` means in another."""

    def __init__(self, table: Table, reading: Reading | None = None) -> None:
        self.table, self.reading = table, reading or Reading()

    def numeric_share(self, position: int) -> float:
        """The share of the filled cells that are numbers."""
        if is_typed_number(self.table.columns[position]):
            return 1.0
        codes, texts = factorise(self.table.text(position))
        texts = units.without_unit(texts, is_gap)[0]
        filled = ~matches(texts, _NO_NUMBER)[codes]
        if matches(texts, r"-?\d+|").all():
            return float(filled.any())
        numeric = is_number(texts) | matches(texts, f"{_INFINITE}|{_TRUE}|{_FALSE}")
        return numeric[codes][filled].mean() if filled.any() else 0.0

    def read(self, position: int) -> np.ndarray:
        """Finite values, with NaN for a missing cell."""
        column = self.table.columns[position]
        if is_typed_number(column):
            values = np.asarray(column.cast(pa.float64(), safe=False).fill_null(np.nan))
        elif pa.types.is_duration(column.type):  # Libraries count them in different units.
            unit = self.reading.units.setdefault(self.table.names[position], column.type.unit)
            values = column.to_numpy() / np.timedelta64(1, unit)  # type: ignore[call-overload]
        else:
            codes, texts = factorise(self.table.text(position))
            values = self._convert(self._without_unit(texts, position), position)[codes]
        if np.isinf(values).any():
            raise InputError(
                f"There is an infinite value in {self.table.place(position)}. "
                "Replace it with a number, or empty the cell."
            )
        return values

    def _without_unit(self, texts: pa.Array, position: int) -> pa.Array:
        (texts, unit), name = units.without_unit(texts, is_gap), self.table.names[position]
        if unit and (first := self.reading.units.setdefault(name, unit)) != unit:
            raise InputError(
                f"The numbers in {self.table.place(position)} are in {unit!r}, and the model was "
                f"trained on {first!r}. Convert them."
            )
        return texts

    def _convert(self, texts: pa.Array, position: int) -> np.ndarray:
        if matches(texts, r"-?\d+").all():
            return np.asarray(texts.cast(pa.float64()))
        values, is_word = np.full(len(texts), np.nan), matches(texts, _NO_NUMBER)
        for pattern, value in ((_TRUE, 1), (_FALSE, 0), (_INFINITE, np.inf)):
            values[found := matches(texts, pattern)] = value
            is_word = is_word | found
        written = texts.filter(~is_word)
        numbers = _plain(written)
        may_have_signs = not numbers.equals(written)
        decimal = self._decimal_of(numbers, written, position)
        if matches(numbers, ".*[.,].*").any():
            self.reading.marks[self.table.names[position]] = decimal
        other = "," if decimal == "." else r"\."
        numbers = pc.replace_substring_regex(numbers, rf"{other}|{_GROUP}|^\+", "")
        values[~is_word] = pc.replace_substring(numbers, ",", ".").cast(pa.float64())
        if may_have_signs and self.table.names[position] not in self.reading.as_written:
            units.require_one_sign(written.filter(values[~is_word] != 0), self.table, position)
        return values

    def _decimal_of(self, numbers: pa.Array, written: pa.Array, position: int) -> str:
        fits = {mark: matches(numbers, _PATTERNS[mark]) for mark in self.reading.decimal or ".,"}
        possible = [mark for mark, fit in fits.items() if fit.all()]
        if not possible:
            misfit = written[int(max(fits.values(), key=np.sum).argmin())].as_py()
            raise InputError(
                f"{misfit[:40]!r} in {self.table.place(position)} is not a number like the others. "
                "Mend the cell or name it in `missing`, or give the column to `categories` or "
                "`ignore`."
            )
        marked = numbers.filter(matches(numbers, ".*[.,].*"))
        if len(possible) == 1 or not len(marked):
            return possible[0]
        if len(self._shown) == 1:
            return next(iter(self._shown))
        if earlier := self.reading.marks.get(self.table.names[position]):
            return earlier
        if "." in (example := marked[0].as_py()) and self.table.delimiter != ";":
            return "."
        raise InputError(
            f"{example!r} in {self.table.place(position)} may have decimals or thousands. "
            "Say which mark is the decimal one, with `decimal=','` or `decimal='.'`."
        )

    @cached_property
    def _shown(self) -> set[str]:
        """The decimal marks that some column of numbers leaves no doubt about."""
        shown = set()
        for column in self.table.columns:
            if pa.types.is_string(column.type):
                texts = _plain(column[:1000].fill_null(""))
                texts = texts.filter(~is_missing(texts))
                possible = [mark for mark in ".," if matches(texts, _PATTERNS[mark]).all()]
                shown |= set(possible) if len(possible) == 1 else set()
        return shown
