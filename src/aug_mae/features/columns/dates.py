"""A column of dates, as a time and a season."""

import logging
import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from aug_mae.errors import InputError
from aug_mae.io.table import listed

log = logging.getLogger(__name__)

_SEASON_SHARE = 0.5
_SAMPLE = 200
# pandas' names. The second is slow.
_ISO = "ISO8601"
_ANY_FORM = "mixed"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{,6}"
_IN_WORDS = re.compile(  # With a day, a month's name and a year, which leave no doubt.
    rf"(?i)\d\d?[ -]?{_MONTH}[ -]?(\d\d|\d{{4}})([ T]\d.*)?"
    rf"|(?=.*\b{_MONTH})(?=.* \d{{4}}\b)(?=(.*[ -])?\d\d?(st|nd|rd|th)?[ ,.-]).{{,60}}"
)
_DATE = re.compile(
    r"(\d{4}[-/.] ?\d\d?[-/.] ?\d\d?\.?|\d\d?[./-] ?\d\d?[./-] ?(\d\d|\d{4})|\d{4}-(0\d|1[012])"
    rf"|(?i:{_MONTH})[ -](\d\d?,? )?(\d\d|\d{{4}}))(,?[ T]\d.*)?"
)
_NO_DATE = re.compile(
    r"(?i)unknown|missing|tbd|never|-?infinity|(\d\d?\W\d\d?\W)?(0000|0001|9999)\b.*"
)
# Where the calendars of databases and spreadsheets begin and end.
_PLACEHOLDER_YEARS = (1, 1753, 1900, 1970, 3000, 4713, 10_000)


@dataclass(frozen=True)
class Dates:
    """The time, standardised, and the season as a point on a circle.

    Attributes:
        is_by_year: Whether day and month could not be told apart, so that only the year counts.
        placeholders: Times that stand for no date, in years.
    """

    form: str
    center: float
    spread: float
    is_by_year: bool = False
    placeholders: list[float] = field(default_factory=list)

    width = 3

    @classmethod
    def fit(cls, cells: list[str], place: str) -> "Dates | None":
        """None unless every filled cell is a date, and all are written alike."""
        filled = sorted(cell for cell in set(cells) if cell and not _NO_DATE.fullmatch(cell))
        if not (forms := _forms(filled)):
            return None
        is_by_year = len(forms) > 1 and "%d." not in forms[0]  # With dots, the day comes first.
        if is_by_year:
            log.warning("In %s, days and months cannot be told apart. Only the year counts.", place)
        years = _years(cells, forms[0])
        placeholders = _placeholders(years)
        years[np.isin(years, placeholders)] = np.nan
        if gaps := {cells[row] for row in np.flatnonzero(np.isnan(years))} - {""}:
            log.info("In %s, %s counts as no date.", place, listed(sorted(gaps)))
        years = np.floor(years) if is_by_year else years
        center, spread = float(np.nanmean(years)), float(np.nanstd(years)) or 1
        return cls(forms[0], center, spread, is_by_year, placeholders)

    def __call__(self, cells: list[str], place: str) -> np.ndarray:
        years = _years(cells, self.form)
        years = np.where(np.isnan(years), _years(cells, _ISO), years)
        unread = (cells[row] for row in np.flatnonzero(np.isnan(years)))
        if odd := next((cell for cell in unread if cell and not _NO_DATE.fullmatch(cell)), None):
            raise InputError(
                f"{odd!r} in {place} is not a date like those that the model was trained on. "
                "Write it as 2024-12-31, or empty the cell."
            )
        years[np.isin(years, self.placeholders)] = np.nan
        years = np.floor(years) if self.is_by_year else years
        time, angle = ((years - self.center) / self.spread).clip(-8, 8), 2 * np.pi * (years % 1)
        season = np.stack([np.sin(angle), np.cos(angle)], axis=1) * _SEASON_SHARE
        return np.nan_to_num(np.column_stack([time, season * (not self.is_by_year)])).astype("f4")


def _forms(filled: list[str]) -> list[str]:
    """The formats that fit all the cells, with the day first before the month first."""

    def fits(form: str) -> bool:
        return not any(np.isnan(_years(part, form)).any() for part in (sample, filled))

    sample = filled[:_SAMPLE]
    if not sample or not all(_DATE.fullmatch(_plain(c)) or _IN_WORDS.fullmatch(c) for c in sample):
        return []
    return list(filter(fits, _guesses(_plain(sample[0])))) or list(filter(fits, [_ANY_FORM]))


def _guesses(example: str) -> list[str]:
    if re.match(r"\d{4}-\d\d?(-|$)", example):
        return [_ISO]
    if re.fullmatch(r"\w{3} \w{3} \d\d [\d:]{8} [+-]\d{4} \d{4}", example):  # Twitter's.
        return ["%a %b %d %H:%M:%S %z %Y"]
    # pandas guesses only from a year of four digits, and from an hour of the morning.
    full, short = re.subn(r"^(\w{1,3}[./-]\w+[./-])(\d\d)\b", r"\g<1>20\2", example)
    full = re.sub(r"(?i)\d\d?(:[\d:.]+\s?)[AP]M", r"01\1AM", full)
    is_year_first = bool(re.match(r"\d{4}", full))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [guess_datetime_format(full, first) for first in (not is_year_first, False)]
    forms = [form.replace("%Y", "%y") if short else form for form in found if form]
    # May is its own abbreviation.
    return list(dict.fromkeys(f.replace("%B", "%b") if "May" in full else f for f in forms))


def _plain(cell: str) -> str:
    """In ISO's form, if it is Chinese, Japanese or BigQuery's."""
    if cell[4:5] == "年":
        return cell.replace("年", "-").replace("月", "-").replace("日", "")
    return cell.removesuffix(" UTC") if cell[4:5] == "-" else cell


def _years(cells: list[str], form: str) -> np.ndarray:
    """Years with their fractions, or NaN."""
    if form == _ANY_FORM:
        cells = [cell if _IN_WORDS.fullmatch(cell) else "" for cell in cells]
    found = pd.to_datetime(list(map(_plain, cells)), format=form, errors="coerce", utc=True)
    times = pd.DatetimeIndex(found)
    days = times.day_of_year - 1 + (times.hour + times.minute / 60) / 24
    return np.array(times.year + days / 366, float)


def _placeholders(years: np.ndarray) -> list[float]:
    """Such as 9999-12-31, which would leave all real dates alike."""
    distinct = np.unique(years[~np.isnan(years)])
    is_usual = np.abs(distinct[:, None] - _PLACEHOLDER_YEARS).min(1) > 0.01
    if not (usual := distinct[is_usual]).size:
        return []
    distance = np.maximum(usual[0] - distinct, distinct - usual[-1])
    return distinct[distance > max(10, 3 * np.ptp(usual))].tolist()
