"""Which of a node table's columns become features, and how."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aug_mae.arrays import Matrix, one_hot
from aug_mae.errors import InputError
from aug_mae.features.scaling import Scaling
from aug_mae.io.numbers import NumberReader, is_missing, is_typed_number
from aug_mae.io.table import (
    factorise_spellings,
    listed,
    loose,
    matches,
    positions_in,
    words,
)

log = logging.getLogger(__name__)

MAX_CATEGORIES = 20_000
_FEW_VALUES, _LONG_TEXT, _MANY_ROWS = 10, 60, 50
_ID_WORDS = {"id", "uuid", "guid", "uid", "identifier", "index", "idx", "unnamed"}
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([ T].*)?|\d\d?[./-]\d\d?[./-](\d\d|\d{4})( .*)?"
_NUMBER, _CATEGORY = "number", "category"


@dataclass(frozen=True)
class ColumnSchema:
    """Columns are found by name, so their order in a file does not matter."""

    numbers: list[str]
    scaling: Scaling | None
    categories: dict[str, list[str]]

    @classmethod
    def fit(cls, reader: NumberReader) -> "ColumnSchema":
        table = reader.table
        if repeated := [name for name, count in Counter(table.names).items() if name and count > 1]:
            raise InputError(
                f"{table.origin} has several columns named {listed(repeated)}. Rename."
            )
        by_kind, values = defaultdict(list), {}
        for position in sorted(range(len(table.names)), key=lambda i: loose(table.names[i])):
            kind, values[position] = _classify(reader, position)
            by_kind[kind].append(position)
        numbers, categories = by_kind.pop(_NUMBER, []), by_kind.pop(_CATEGORY, [])

        def names(positions: list[int]) -> list[str]:
            return [table.names[position] for position in positions]

        scaling = Scaling.fit(np.stack([values[i] for i in numbers], axis=1)) if numbers else None
        if scaling is not None:
            for what, chosen in (("Numbers, scaled", True), ("0/1 and counts, kept sparse", False)):
                if group := np.array(numbers)[scaling.is_centred == chosen].tolist():
                    log.info("%s: %s.", what, listed(names(group), 12))
        if categories:
            sizes = (f"{table.names[i]!r} ({len(values[i]):,})" for i in categories)
            log.info("Categories, one-hot: %s.", ", ".join(sizes))
        for reason, positions in by_kind.items():
            log.info("Left out, as %s: %s.", reason, listed(names(positions), 12))
        return cls(names(numbers), scaling, {table.names[i]: values[i] for i in categories})

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.categories]

    def __call__(self, reader: NumberReader | None) -> list[Matrix]:
        if not self.names:
            return []
        if reader is None:
            raise InputError(
                f"The model was trained on the node columns {listed(self.names, 8)}. "
                "Give a node table that has them (`nodes`)."
            )
        table = reader.table
        exact = {name: position for position, name in enumerate(table.names)}
        found = {name: exact[name] if name in exact else table.lookup(name) for name in self.names}
        places = {name: position for name, position in found.items() if position is not None}
        if absent := [name for name in found if name not in places]:
            raise InputError(
                f"{table.origin} lacks the columns {listed(absent, 8)}, which the model was "
                "trained on. Add them, or train a new model."
            )
        blocks = []
        if self.scaling is not None:
            values = np.stack([reader.read(places[name]) for name in self.numbers], axis=1)
            if missing := int(np.isnan(values).sum()):
                log.info(
                    "Missing numbers, imputed as the mean (or 0 if sparse): %s.", f"{missing:,}"
                )
            blocks.append(self.scaling(values))
        for name, known in self.categories.items():
            cells, texts = factorise_spellings(table.text(places[name]))
            codes = positions_in(texts, pa.array(known, pa.string()))
            if unseen := texts.filter((codes < 0) & ~is_missing(texts)).to_pylist():
                log.info("Rare or new values of %r, counted as missing: %s.", name, listed(unseen))
            blocks.append(one_hot(codes[cells], len(known)))
        return blocks


def _classify(reader: NumberReader, position: int) -> tuple[str, Any]:
    """Numbers with their values, a category with its known values, or why it is left out."""
    table, column = reader.table, reader.table.columns[position]
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        return "lists, records or bytes", None
    name = words(table.names[position])
    is_named_id = not name or name[-1] in _ID_WORDS or name[0] == "unnamed"
    share = reader.numeric_share(position)
    has_codes = not is_typed_number(column) and matches(table.text(position), r"0\d+").any()

    if share == 1 and not is_named_id and not has_codes:
        values = reader.read(position)
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < 2:
            return "empty or constant", None
        is_counter = len(distinct) == (~np.isnan(values)).sum() > _FEW_VALUES
        if is_counter and (np.diff(distinct) == 1).all():
            return "ids", None
        return _NUMBER, values

    codes, texts = factorise_spellings(table.text(position))
    counts, is_filled = np.bincount(codes), np.asarray(pc.not_equal(texts, ""))
    texts, counts = texts.filter(is_filled), counts[is_filled]
    if not len(texts) or counts[0] == len(table) or is_missing(texts).all():
        return "empty or constant", None
    if pa.types.is_temporal(column.type) or matches(texts, f"{_DATE}|na|nat").all():
        return "dates", None
    repeats = len(texts) <= max(counts.sum() / 2, min(counts.sum() - 1, _FEW_VALUES))
    if share > 0.5 and not is_named_id and not has_codes and (not repeats or len(texts) > 30):
        reader.read(position)  # Names the cell that is no number.
    if not repeats or pc.mean(pc.utf8_length(texts)).as_py() > _LONG_TEXT:
        return "ids" if is_named_id else "names or free text", None
    known = texts.filter(counts > 1) if counts.sum() >= _MANY_ROWS else texts
    if len(known) > MAX_CATEGORIES:
        raise InputError(
            f"There are {len(known):,} categories in {table.place(position)}, and the limit is "
            f"{MAX_CATEGORIES:,}. Group them, or give the column to `ignore`."
        )
    return _CATEGORY, sorted(known.to_pylist())
