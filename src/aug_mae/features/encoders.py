"""One small encoder for each kind of column that is neither a number nor a category."""

import logging
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.tseries.api import guess_datetime_format
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from aug_mae.errors import InputError
from aug_mae.io.table import spelling

log = logging.getLogger(__name__)

MAX_WORDS, MAX_TAGS, MANY_ROWS = 10_000, 20_000, 50
_WORD = r"\w\w+|[^\W\d_\x00-\u2e7f]"  # In Chinese or Japanese, one character can be a word.
_SEASON_SHARE = 0.5
_SEPARATORS = "|;,"


@dataclass(frozen=True, eq=False)
class Text:
    """TF-IDF, with rows of unit length."""

    words: list[str]
    rarity: np.ndarray

    @classmethod
    def fit(cls, cells: list[str]) -> "Text | None":
        least = 2 if len(cells) >= MANY_ROWS else 1
        vectorizer = TfidfVectorizer(token_pattern=_WORD, min_df=least, max_features=MAX_WORDS)
        try:
            vectorizer.fit(cells)
        except ValueError:  # No word comes twice.
            return None
        return cls(vectorizer.get_feature_names_out().tolist(), vectorizer.idf_.astype(np.float32))

    @property
    def width(self) -> int:
        return len(self.words)

    def __call__(self, cells: list[str], place: str) -> sp.csr_array:
        counter = CountVectorizer(token_pattern=_WORD, vocabulary=self.words, dtype=np.float32)
        counts = sp.csr_array(counter.transform(cells))
        counts.data = (1 + np.log(counts.data)) * self.rarity[counts.indices]
        return normalize(counts)


@dataclass(frozen=True)
class Tags:
    """A column for each tag, with rows of unit length."""

    separator: str
    known: list[str]

    @classmethod
    def fit(cls, cells: list[str]) -> "Tags | None":
        """None unless the parts of the cells repeat, in many combinations."""
        distinct = set(filter(None, cells))
        for separator in _SEPARATORS:
            if sum(separator in cell for cell in distinct) < max(1, len(distinct) / 10):
                continue
            in_distinct = Counter(tag for cell in distinct for tag in _tags(cell, separator))
            is_short = np.mean([len(tag.split()) for tag in in_distinct.elements()] or 9) <= 3
            repeats = in_distinct.total() / max(len(in_distinct), 1)
            if is_short and repeats >= (2.5 if separator == "," else 1.3):
                counts = Counter(tag for cell in cells for tag in _tags(cell, separator))
                least = 2 if len(cells) >= MANY_ROWS else 1
                common = sorted(counts, key=lambda tag: (-counts[tag], tag))[:MAX_TAGS]
                return cls(separator, sorted(tag for tag in common if counts[tag] >= least))
        return None

    @property
    def width(self) -> int:
        return len(self.known)

    def __call__(self, cells: list[str], place: str) -> sp.csr_array:
        """Another export may have another separator, as a list has once it is printed."""
        marks = self.separator
        if not any(self.separator in cell for cell in cells):
            marks += _SEPARATORS.replace(self.separator, "")
        counters = (
            CountVectorizer(analyzer=partial(_tags, separator=mark), vocabulary=self.known)
            for mark in marks
        )
        counts = max((counter.transform(cells) for counter in counters), key=lambda m: m.nnz)
        return normalize(sp.csr_array(counts, dtype=np.float32))


def _tags(cell: str, separator: str) -> set[str]:
    return {spelling(tag.strip(" []'\"")) for tag in cell.split(separator)} - {""}


@dataclass(frozen=True)
class Dates:
    """The time, standardised, and the season as a point on a circle.

    Attributes:
        is_by_year: Whether day and month could not be told apart, so that only the year counts.
    """

    form: str
    center: float
    spread: float
    is_by_year: bool = False

    width = 3

    @classmethod
    def fit(cls, cells: list[str], place: str) -> "Dates | None":
        """None unless every filled cell is a date, and all are written alike."""
        filled = sorted(set(filter(None, cells)))
        if not filled or not all(map(_DATE.fullmatch, filled[:200])):
            return None
        forms = [form for form in _forms(filled) if not np.isnan(_years(filled, form)).any()]
        if not forms:
            return None
        is_by_year = len(forms) > 1 and "." not in forms[0]  # With dots, the day comes first.
        if is_by_year:
            log.warning("In %s, days and months cannot be told apart. Only the year counts.", place)
        years = _years(cells, forms[0], is_by_year)
        return cls(forms[0], float(np.nanmean(years)), float(np.nanstd(years)) or 1, is_by_year)

    def __call__(self, cells: list[str], place: str) -> np.ndarray:
        years = _years(cells, self.form, self.is_by_year)
        years = np.where(np.isnan(years), _years(cells, "ISO8601", self.is_by_year), years)
        if odd := [cells[row] for row in np.flatnonzero(np.isnan(years)) if cells[row]]:
            raise InputError(
                f"{odd[0]!r} in {place} is not a date like those that the model was trained on. "
                "Write it as 2024-12-31, or empty the cell."
            )
        time, angle = ((years - self.center) / self.spread).clip(-8, 8), 2 * np.pi * (years % 1)
        season = np.stack([np.sin(angle), np.cos(angle)], axis=1) * _SEASON_SHARE
        return np.nan_to_num(np.column_stack([time, season * (not self.is_by_year)])).astype("f4")


_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[./-]\d\d?[./-](\d\d|\d{4})|\d{4}-(0\d|1[012])"
    r"|(\d\d?[ -])?[A-Za-z]{3,9}[ -](\d\d?,? )?(\d\d|\d{4}))([ T]\d.*)?"
)


def _forms(filled: list[str]) -> list[str]:
    """The formats that the cells could have, with the day first before the month first."""
    if re.match(r"\d{4}-\d\d", filled[0]):
        return ["ISO8601"]
    # pandas guesses only from a year of four digits.
    full, short = re.subn(r"^(\w{1,3}[./-]\w+[./-])(\d\d)\b", r"\g<1>20\2", filled[0])
    is_year_first = bool(re.match(r"\d{4}", full))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [guess_datetime_format(full, first) for first in (not is_year_first, False)]
    forms = [form.replace("%Y", "%y") if short else form for form in found if form]
    # May is its own abbreviation.
    return list(dict.fromkeys(f.replace("%B", "%b") if "May" in full else f for f in forms))


def _years(cells: list[str], form: str, is_whole: bool = False) -> np.ndarray:
    """Years with their fractions, or NaN."""
    times = pd.DatetimeIndex(pd.to_datetime(cells, format=form, errors="coerce", utc=True))
    days = times.day_of_year - 1 + (times.hour + times.minute / 60) / 24
    return np.asarray(times.year + (not is_whole) * days / 366, float)
