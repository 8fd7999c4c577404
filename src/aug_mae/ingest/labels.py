"""The label and split columns, which only the probe reads."""

import logging

import numpy as np
import pyarrow.compute as pc

from aug_mae.errors import InputError
from aug_mae.io.numbers import NumberReader, is_missing
from aug_mae.io.reading import Reading
from aug_mae.io.table import Column, Table, factorise, listed, spelling, words
from aug_mae.options import Task
from aug_mae.splits import (
    NO_SPLIT,
    TEST,
    TRAIN,
    UNLABELLED,
    VAL,
    completed,
    is_labelled,
    strata,
    stratified_split,
)

log = logging.getLogger(__name__)

MAX_CLASSES = 1000
MIN_MEASUREMENTS = 20
_FEW_CLASSES = 10
_NUMBERED_CLASSES = 50
_CLASS_WORDS = {"label", "class", "category", "type", "group", "community", "cluster", "id", "code"}
_PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
    **dict.fromkeys(("unused", "unlabeled", "unlabelled", "other", "rest"), NO_SPLIT),
}


def read_labels(
    cells: Column, place: str, name: str, task: Task | None, reading: Reading
) -> tuple[np.ndarray, list[str] | None]:
    """Class numbers with their names, or else measurements with NaN for a missing one."""
    reader = NumberReader(Table(place.rpartition(" of ")[2], [name], [cells]), reading)
    if task == "regression" or (task is None and reader.numeric_share(0) == 1):
        values = reader.read(0)
        known = values[~np.isnan(values)]
        if task or _are_measurements(known, name):
            if len(np.unique(known)) < 2 or len(known) < MIN_MEASUREMENTS:
                raise InputError(
                    f"A regression needs {MIN_MEASUREMENTS} numbers that differ, and {place} has "
                    f"{len(known)}. Choose another `label`, or give this column to `ignore`."
                )
            advice = "It is not a feature. If they are classes, add `task='classification'`."
            log.info("Labels: %s has %s numbers to regress. %s", place, f"{len(known):,}", advice)
            return values, None
    return _read_classes(cells, place)


def _are_measurements(values: np.ndarray, name: str) -> bool:
    """Classes are few, or numbered with no gaps from 0 or 1, or in a column named like them."""
    distinct = np.unique(values)
    if len(distinct) > 2 and (distinct % 1).any():
        return True
    if len(distinct) <= _FEW_CLASSES:
        return False
    is_run = distinct[0] in (-1, 0, 1) and distinct[-1] - distinct[0] < 1.1 * len(distinct)
    is_named = bool(_CLASS_WORDS & set(words(name))) and 5 * len(distinct) <= len(values)
    is_named &= len(distinct) <= MAX_CLASSES
    return not (is_named or (is_run and len(distinct) <= min(_NUMBERED_CLASSES, len(values) / 2)))


def _read_classes(cells: Column, place: str) -> tuple[np.ndarray, list[str]]:
    """Another spelling of a name makes no class of its own."""
    codes, texts = factorise(cells)
    is_blank = np.asarray(pc.equal(texts, ""))
    spellings = sorted(texts.filter(~is_blank).to_pylist(), reverse=True)
    names = dict(sorted({spelling(text): text for text in spellings}.items()))
    if others := [text for text in spellings if text != names[spelling(text)]]:
        pair = listed([others[0], names[spelling(others[0])]])
        log.warning(
            "In %s, spellings such as %s are one class. Rename any that differ.", place, pair
        )
    number = {key: index for index, key in enumerate(names)}
    labels = np.array([number.get(spelling(t), UNLABELLED) for t in texts.to_pylist()])[codes]
    labelled = int((labels >= 0).sum())
    if not 2 <= len(names) <= min(MAX_CLASSES, labelled / 2):
        raise InputError(
            f"The probe needs from 2 to {MAX_CLASSES:,} classes that repeat, and the "
            f"{labelled:,} labels in {place} have {len(names):,}. Choose another `label`, or "
            "give this column to `ignore`."
        )
    log.info(
        "Labels: %s has %s in %d classes (%s). It is not a feature.",
        place,
        f"{labelled:,}",
        len(names),
        listed(names.values(), 8),
    )
    return labels, list(names.values())


def read_split(cells: Column, place: str) -> np.ndarray:
    codes, texts = factorise(pc.utf8_lower(cells))
    if unknown := [t for t in texts.filter(~is_missing(texts)).to_pylist() if t not in _PARTS]:
        raise InputError(f"{listed(unknown)} in {place} must be train, val, test or empty.")
    return np.array([_PARTS.get(text, NO_SPLIT) for text in texts.to_pylist()], np.int8)[codes]


def probe_split(
    labels: np.ndarray, given: np.ndarray | None, seed: int, wanted: int = 0
) -> np.ndarray:
    """The user's split among the labelled examples, or else a stratified one of 10/10/80.

    To reach `wanted` training examples, that goes up to 50/20/30.
    """
    if given is not None:
        return completed(given, labels, seed)
    share = float(np.clip(wanted / max(is_labelled(labels).sum(), 1), 0.1, 0.5))
    return stratified_split(strata(labels), seed, share, min(share, 0.2))
