"""Columns of free text and of tags."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from aug_mae.io.table import spelling

MAX_WORDS, MAX_TAGS, MANY_ROWS = 10_000, 20_000, 50
_WORD = r"\w\w+|[^\W\d_\x00-\u2e7f]"  # In Chinese or Japanese, one character can be a word.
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
