"""Columns of free text and of tags."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from aug_mae.io.table import spelling

MAX_WORDS = 10_000
MAX_TAGS = 20_000
MANY_ROWS = 50
UNSPACED = "\u0e01-\u0eff\u3041-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese.
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # To Python, their vowel signs end a word.
_LONE_CHARACTER = r"[^\W\d_\x00-\u2e7f]"  # In East Asian scripts, it can be a word.
_RUN = re.compile(f"[{UNSPACED}]+")
_WORD = re.compile(rf"[\w{_INDIC}]{{2,}}|{_LONE_CHARACTER}")
_PLAIN_WORD = re.compile(rf"\w\w+|{_LONE_CHARACTER}")
_SEPARATORS = "|;,\n\u3001\uff0c"
_HASHTAGS = re.compile(r"#\w+( +#\w+)*")
_WRAPPED = re.compile(
    r"""(?s)\{(.*)\}|(?:c?\((?=["'\d])|frozenset\(\{)(.*?)\}?\)|(?:set|frozenset|character)?\(0?\)"""
)


@dataclass(frozen=True, eq=False)
class Text:
    """TF-IDF, with rows of unit length.

    Attributes:
        knows_scripts: Whether `_words` divides the text, and not scikit-learn's default pattern.
    """

    words: list[str]
    idf: np.ndarray
    knows_scripts: bool

    @classmethod
    def fit(cls, cells: list[str]) -> "Text | None":
        least = 2 if len(cells) >= MANY_ROWS else 1
        vectorizer = TfidfVectorizer(
            tokenizer=_words, token_pattern=None, min_df=least, max_features=MAX_WORDS
        )
        try:
            vectorizer.fit(cells)
        except ValueError:  # No word comes twice.
            return None
        words = vectorizer.get_feature_names_out().tolist()
        return cls(words, vectorizer.idf_.astype(np.float32), knows_scripts=True)

    @property
    def width(self) -> int:
        return len(self.words)

    def __call__(self, cells: list[str], place: str) -> sp.csr_array:
        divide = _words if self.knows_scripts else _PLAIN_WORD.findall
        counter = CountVectorizer(
            tokenizer=divide, token_pattern=None, vocabulary=self.words, dtype=np.float32
        )
        counts = sp.csr_array(counter.transform(cells))
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts)


def _words(text: str) -> list[str]:
    """In a script with no spaces, each pair of neighbouring characters stands for a word."""
    if text.isascii():
        return _WORD.findall(text)
    pairs = [run[i : i + 2] for run in _RUN.findall(text) for i in range(max(len(run) - 1, 1))]
    return _WORD.findall(_RUN.sub(" ", text)) + pairs


@dataclass(frozen=True)
class Tags:
    """A column for each tag, with rows of unit length.

    Attributes:
        unwraps: Whether cells go through `_unwrapped`.
    """

    separator: str
    known: list[str]
    unwraps: bool

    @classmethod
    def fit(cls, cells: list[str]) -> "Tags | None":
        """None unless the parts of the cells repeat, in many combinations."""
        cells = list(map(_unwrapped, cells))
        distinct = set(filter(None, cells))
        for separator in " " if all(map(_HASHTAGS.fullmatch, distinct)) else _SEPARATORS:
            if sum(separator in cell for cell in distinct) < max(1, len(distinct) / 10):
                continue
            in_distinct = Counter(tag for cell in distinct for tag in _tags(cell, separator))
            is_short = np.mean([len(tag.split()) for tag in in_distinct.elements()] or 9) <= 3
            repeats = in_distinct.total() / max(len(in_distinct), 1)
            if is_short and repeats >= (1.3 if separator in "|;" else 2.5):
                counts = Counter(tag for cell in cells for tag in _tags(cell, separator))
                least = 2 if len(cells) >= MANY_ROWS else 1
                common = sorted(counts, key=lambda tag: (-counts[tag], tag))[:MAX_TAGS]
                known = sorted(tag for tag in common if counts[tag] >= least)
                return cls(separator, known, unwraps=True)
        return None

    @property
    def width(self) -> int:
        return len(self.known)

    def __call__(self, cells: list[str], place: str) -> sp.csr_array:
        """Another export may have another separator, as a list has once it is printed."""
        cells, marks = list(map(_unwrapped, cells)) if self.unwraps else cells, self.separator
        if not any(self.separator in cell for cell in cells):
            marks += "".join(mark for mark in _SEPARATORS if any(mark in cell for cell in cells))
        counters = (
            CountVectorizer(analyzer=partial(_tags, separator=mark), vocabulary=self.known)
            for mark in marks
        )
        counts = max((counter.transform(cells) for counter in counters), key=lambda m: m.nnz)
        return normalize(sp.csr_array(counts, dtype=np.float32))


def _unwrapped(cell: str) -> str:
    """A list as PostgreSQL, R or NumPy prints it, or Python's set or tuple, with commas alone."""
    if re.fullmatch(r"\[[\d\s]*\]", cell):
        return ",".join(cell.split())
    if cell.startswith("["):
        return re.sub(r"""(?<=['"])\s+(?=['"])""", ",", cell)
    return (found[1] or found[2] or "") if (found := _WRAPPED.fullmatch(cell)) else cell


def _tags(cell: str, separator: str) -> set[str]:
    return {spelling(tag.strip(" []'\"")) for tag in cell.split(separator)} - {""}
