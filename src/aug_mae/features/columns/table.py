"""Which of a node table's columns become features, and how."""

import logging
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.arrays import Matrix, one_hot
from aug_mae.errors import InputError, OtherInputs
from aug_mae.features.columns import drift
from aug_mae.features.columns.dates import Dates
from aug_mae.features.columns.scaling import Scaling
from aug_mae.features.columns.text import MANY_ROWS, UNSPACED, Tags, Text
from aug_mae.features.reducers import group_of
from aug_mae.io.numbers import (
    SPREADSHEET_ERROR,
    NumberReader,
    is_gap,
    is_missing,
    is_number,
    is_typed_number,
)
from aug_mae.io.table import (
    Table,
    factorise_spellings,
    listed,
    loose,
    matches,
    positions_in,
    words,
)
from aug_mae.io.units import require_one_unit

log = logging.getLogger(__name__)

MAX_CATEGORIES = 20_000
_FEW_VALUES = 10
_MANY_VALUES = 30
_LONG_TEXT = 60
_WORDS_OF_A_NAME = 4
_LEAST_RECURRING = 0.25  # The share of the rows that common values fill in a column of categories.
_ID_WORDS = {"id", "uuid", "guid", "uid", "identifier", "unnamed"}
_ROW_NAMES = {"index", "idx", "rowindex", "nodeindex", "nodeidx", "level0"}
_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "fips"}
_KIND_WORDS = {"type", "etype", "kind", "category", "relation", "rel", "predicate"}
_NAME_WORDS = {"name", "title", "label", "url", "email", "address", "author"}
_TEXT_WORDS = {"text", "desc", "description", "abstract", "summary", "bio", "body", "review"}
_WORD = rf"[{UNSPACED}]{{1,4}}|[^\s{UNSPACED}]+"  # Only to tell a text from a name.
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([ t].*)?|\d\d?[./-]\d\d?[./-](\d\d|\d{4})( .*)?"
_DECIMAL = r"-?\d+\.\d*(e[-+]?\d+)?"
_DECIMALS = rf"\s*({_DECIMAL}[\s,;|]+)+{_DECIMAL}\s*"
_VECTOR = rf"{_DECIMALS}|\[{_DECIMALS}\]|(point ?)?[({{]{_DECIMALS}[)}}]"  # `(1.5, 2.5]` is a bin.
_NUMBER = "number"
_CATEGORY = "category"
_NAMES = "names (`text` or `categories` takes them in)"
_HEADINGS = {"texts": "Text, by TF-IDF", "tags": "Tags", "dates": "Dates, by time and season"}


@dataclass(frozen=True)
class ColumnSchema:
    """Columns are found by name, so their order in a file does not matter."""

    numbers: list[str] = field(default_factory=list)
    scaling: Scaling | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    texts: dict[str, Text] = field(default_factory=dict)
    tags: dict[str, Tags] = field(default_factory=dict)
    dates: dict[str, Dates] = field(default_factory=dict)

    @classmethod
    def fit(cls, reader: NumberReader | None) -> "ColumnSchema":
        if reader is None:
            return cls()
        table = reader.table
        if repeated := [name for name, count in Counter(table.names).items() if name and count > 1]:
            raise InputError(
                f"{table.origin} has several columns named {listed(repeated)}. Rename."
            )
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        for position in sorted(range(len(table.names)), key=lambda i: loose(table.names[i])):
            kind, value = _classify(reader, position)
            found[kind][table.names[position]] = value
        numbers, categories = found.pop(_NUMBER, {}), found.pop(_CATEGORY, {})
        encoders = {kind: found.pop(kind, {}) for kind in _HEADINGS}

        scaling = Scaling.fit(np.stack(list(numbers.values()), axis=1)) if numbers else None
        if scaling is not None:
            for what, chosen in (("Numbers, scaled", True), ("0/1 and counts, kept sparse", False)):
                if group := np.array(list(numbers))[scaling.is_centred == chosen].tolist():
                    log.info("%s: %s.", what, listed(group, 12))
            if codes := [name for name, values in numbers.items() if _may_be_codes(values)]:
                log.info(
                    "If %s are codes, and no amounts, name them in `categories`.", listed(codes, 12)
                )
        widths = {"Categories, one-hot": {name: len(known) for name, known in categories.items()}}
        widths |= {
            _HEADINGS[k]: {n: e.width for n, e in own.items()} for k, own in encoders.items()
        }
        for heading, own in widths.items():
            if own:
                log.info("%s: %s.", heading, ", ".join(f"{n!r} ({w:,})" for n, w in own.items()))
        for reason, names in found.items():
            if named := [name for name in names if name]:
                log.info("Left out, as %s: %s.", reason, listed(named, 12))
        return cls(list(numbers), scaling, categories, **encoders)

    @property
    def encoders(self) -> dict[str, Text | Tags | Dates]:
        return {**self.texts, **self.tags, **self.dates}

    @property
    def is_tabular(self) -> bool:
        """Whether it has centred numbers, categories or dates. All else counts as words."""
        has_numbers = self.scaling is not None and self.scaling.is_centred.any()
        return bool(has_numbers or self.categories or self.dates)

    @property
    def widths(self) -> dict[str, int]:
        """How many features each column becomes, in their order."""
        widths = dict.fromkeys(self.numbers, 1) | {k: len(v) for k, v in self.categories.items()}
        return widths | {name: encoder.width for name, encoder in self.encoders.items()}

    @property
    def groups(self) -> list[str]:
        """Each feature's. Numbered columns, such as the entries of a vector, count as a matrix."""
        stems = [re.sub(r"\d+", "", name) for name in self.numbers]
        counts = Counter(stems)
        groups = [group_of(counts[stem], "matrix") for stem in stems]
        groups += ["columns"] * sum(map(len, self.categories.values()))
        for name, encoder in self.encoders.items():
            kind = "tags" if name in self.tags else "text"
            groups += [group_of(encoder.width, kind)] * encoder.width
        return groups

    @property
    def names(self) -> list[str]:
        return list(self.widths)

    def __call__(self, reader: NumberReader | None) -> list[Matrix]:
        if not self.names:
            return []
        if reader is None:
            raise OtherInputs(
                f"The model was trained on the columns {listed(self.names, 8)}. "
                "Give a node table that has them (`nodes`)."
            )
        reader = _with_ignored_columns_blank(reader, self.names)
        table = reader.table
        exact = {name: position for position, name in enumerate(table.names)}
        found = {name: exact[name] if name in exact else table.lookup(name) for name in self.names}
        places = {name: position for name, position in found.items() if position is not None}
        if absent := [name for name in found if name not in places]:
            raise (InputError if places else OtherInputs)(
                f"{table.origin} lacks the columns {listed(absent, 8)}, which the model was "
                "trained on. Add them, keep them from `label`, or train a new model."
            )
        blocks = []
        if self.scaling is not None:
            values = np.stack([reader.read(places[name]) for name in self.numbers], axis=1)
            if missing := int(np.isnan(values).sum()):
                log.info(
                    "Missing numbers, imputed as the mean (or 0 if sparse): %s.", f"{missing:,}"
                )
            columns = [places[name] for name in self.numbers]
            drift.require_numbers(self.scaling, values, table, columns)
            blocks.append(self.scaling(values))
        for name, known in self.categories.items():
            cells, texts = factorise_spellings(table.text(places[name]))
            codes = positions_in(texts, pa.array(known, pa.string()))
            drift.require_categories(cells, texts, codes, known, table, places[name])
            if unseen := texts.filter((codes < 0) & ~is_missing(texts)).to_pylist():
                log.info("Rare or new values of %r, counted as missing: %s.", name, listed(unseen))
            blocks.append(one_hot(codes[cells], len(known)))
        for name, encoder in self.encoders.items():
            blocks.append(encoder(_cells(table, places[name]), table.place(places[name])))
            drift.require_known_cells(blocks[-1], table, places[name])
        return blocks


def _with_ignored_columns_blank(reader: NumberReader, trained: list[str]) -> NumberReader:
    """A model keeps the place of a column that it is told to ignore."""
    table = reader.table
    ignored = {loose(name): name for name, kind in table.declared.items() if kind == "ignore"}
    if not (names := [ignored[loose(name)] for name in trained if loose(name) in ignored]):
        return reader
    blank = pa.chunked_array([pa.repeat("", len(table))])
    columns = [*table.columns, *[blank] * len(names)]
    return NumberReader(replace(table, names=table.names + names, columns=columns), reader.reading)


def _cells(table: Table, position: int) -> list[str]:
    texts = table.text(position)
    return pc.if_else(is_missing(texts) | matches(texts, "NaT"), "", texts).to_pylist()


def _classify(reader: NumberReader, position: int) -> tuple[str, Any]:
    """The column's kind with what was fitted to it, or else why it is left out."""
    table, column = reader.table, reader.table.columns[position]
    name = words(table.names[position])
    is_list = column.type == pa.list_(pa.string())
    if not is_list and (pa.types.is_nested(column.type) or "binary" in str(column.type)):
        return "lists, records or bytes", None
    match table.declared.get(table.names[position]):
        case "text":
            return _as_text(_cells(table, position))
        case "numbers":
            return _NUMBER, reader.read(position)
        case "categories":
            return _as_categories(*_counted(table, position), table.place(position))
    if table.names[position] in table.drawing:
        return "drawing attributes", None
    is_id = not name or name[-1] in _ID_WORDS or name[0] == "unnamed" or "".join(name) in _ROW_NAMES
    share = reader.numeric_share(position)
    is_measured = not is_id and not _has_codes(table, position)
    if share == 1 and is_measured:
        return _as_numbers(reader.read(position))

    texts, counts = _counted(table, position)
    if not len(texts) or counts[0] == len(table) or is_missing(texts).all():
        return "empty or constant", None
    if are_vectors := _are_vectors(texts[:MANY_ROWS]):
        log.warning(
            "The vectors in %s are not read as numbers. Give each entry a column of its own, or "
            "save the table as Parquet, with lists.",
            table.place(position),
        )
    if not is_id and not are_vectors and share < 0.5:
        cells = _cells(table, position)
        if dates := Dates.fit(cells, table.place(position)):
            return "dates", dates
        if not _NAME_WORDS & set(name[-1:]) and (tags := Tags.fit(cells)):
            return "tags", tags
    if pa.types.is_temporal(column.type) or matches(texts, f"{_DATE}|na|nat").all():
        return "times, or dates written in several ways", None
    repeats = len(texts) <= max(counts.sum() / 2, min(counts.sum() - 1, _FEW_VALUES))
    is_scale = len(texts) > _MANY_VALUES or (share > 0.8 and len(texts) > _FEW_VALUES + 2)
    if is_measured and share > 0.5 and (not repeats or is_scale or _has_slips(texts, counts)):
        reader.read(position)  # Names the cell that is no number.
    if is_measured and (not repeats or is_scale):
        require_one_unit(pc.unique(table.text(position)), table, position)
    if not repeats or pc.mean(pc.utf8_length(texts)).as_py() > _LONG_TEXT:
        if are_vectors:
            return "vectors", None
        length = pc.mean(pc.count_substring_regex(texts, _WORD)).as_py()
        is_prose = length >= _WORDS_OF_A_NAME or (length >= 2 and _TEXT_WORDS & set(name))
        if is_prose and not is_id and name[-1] not in _NAME_WORDS:
            return _as_text(_cells(table, position))
        is_name = is_id or name[-1] in _NAME_WORDS
        if is_name or counts[counts > 2].sum() < _LEAST_RECURRING * counts.sum():
            return "ids" if is_id else _NAMES, None
        texts, counts = texts.filter(counts > 1), counts[counts > 1]
    return _as_categories(texts, counts, table.place(position))


def holds_names(reader: NumberReader, position: int) -> bool:
    """For a column that a model does not read. A stored one may never have seen it."""
    with suppress(InputError):
        return _classify(reader, position)[0] == _NAMES
    return False


def _counted(table: Table, position: int) -> tuple[pa.Array, np.ndarray]:
    """The distinct cells that are not blank, and how often each occurs."""
    codes, texts = factorise_spellings(table.text(position))
    is_filled = np.asarray(pc.not_equal(texts, ""))
    return texts.filter(is_filled), np.bincount(codes)[is_filled]


def _has_slips(texts: pa.Array, counts: np.ndarray) -> bool:
    """Among numbers, a spreadsheet's error or a word that occurs once is no category."""
    is_word = ~is_number(texts) & ~is_gap(texts)
    is_slip = matches(texts, f"(?i){SPREADSHEET_ERROR}") | (counts == 1) & (
        counts.sum() >= MANY_ROWS
    )
    return bool(is_word.any() and is_slip[is_word].all())


def _as_categories(texts: pa.Array, counts: np.ndarray, place: str) -> tuple[str, Any]:
    known = texts.filter(counts > 1) if counts.sum() >= MANY_ROWS else texts
    if not len(known):
        return "categories that never repeat", None
    if len(known) > MAX_CATEGORIES:
        raise InputError(
            f"There are {len(known):,} categories in {place}, and the limit is "
            f"{MAX_CATEGORIES:,}. Group them, or give the column to `ignore`."
        )
    return _CATEGORY, sorted(known.to_pylist())


def _are_vectors(texts: pa.Array) -> bool:
    """Whole numbers are tags, unless the lists are all of one length and have repeats."""
    if not matches(texts, r"[\[({]\s*-?\d+([\s,]+-?\d+){2,}\s*[\])}]|na|nan").all():
        return bool(matches(texts, _VECTOR).mean() > 0.5)
    lists = [own for text in texts.to_pylist() if (own := re.findall(r"-?\d+", text))]
    return len(set(map(len, lists))) == 1 and any(len(set(own)) < len(own) for own in lists)


def _has_codes(table: Table, position: int) -> bool:
    """`01234` is a postcode, where `05` may be an age. A `type` of 0, 1 or 2 is no amount."""
    name = words(table.names[position])
    if _KIND_WORDS & set(name[-1:]):
        texts = pc.unique(table.text(position))
        texts = texts.filter(~is_missing(texts))
        if 2 < len(texts) <= len(table) / 2 and matches(texts, r"-?\d+(\.0)?").all():
            return True
    if is_typed_number(table.columns[position]):
        return False
    return bool(
        matches(table.text(position), r"0\d+" if _CODE_WORDS & set(name) else r"0\d\d+").any()
    )


def _may_be_codes(values: np.ndarray) -> bool:
    distinct = np.unique(values[~np.isnan(values)])
    return 2 < len(distinct) <= min(_MANY_VALUES, len(values) / 2) and not (distinct % 1).any()


def _as_numbers(values: np.ndarray) -> tuple[str, Any]:
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return "empty or constant", None
    is_counter = len(distinct) == (~np.isnan(values)).sum() > _FEW_VALUES
    return ("ids", None) if is_counter and (np.diff(distinct) == 1).all() else (_NUMBER, values)


def _as_text(cells: list[str]) -> tuple[str, Any]:
    return ("texts", text) if (text := Text.fit(cells)) else ("text whose words never repeat", None)
