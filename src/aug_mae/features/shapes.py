"""Tables that would pass for a list of edges, and whose cells are not the edges' ends."""

import logging
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from aug_mae.arrays import sample_rows
from aug_mae.errors import InputError
from aug_mae.io.matrices import is_like_adjacency
from aug_mae.io.numbers import is_number
from aug_mae.io.table import Table, as_text, listed, matches, positions_in, words

log = logging.getLogger(__name__)

_SAMPLED_ROWS, _FEW_ROWS = 100_000, 200
_OPEN_CALL = r"[\w ]+[(\[]([^)\]]*)"
_PUNCTUATION = "()[]{}:;,'\" "
_TIME_WORDS = {"time", "timestamp", "date", "year", "day", "at"}
_CALENDAR = r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|\d\d?:\d\d.*"
_TIME = rf"1\d{{9}}(\d{{3}}|\.\d+)?|{_CALENDAR}"


def require_ends_come_first(edges: Table, columns: list[int]) -> None:
    """For a table with no header. The two ends of the edges share many of their values."""
    if any(pa.types.is_nested(edges.columns[i].type) for i in columns):
        return
    rows = sample_rows(len(edges), _SAMPLED_ROWS)
    first, middle, last = (as_text(edges.columns[i].take(rows)).unique() for i in columns)
    usual = _overlap(first, middle)

    is_worded = not is_number(middle).any() and not matches(last, r".*\d[.,]\d.*").all()
    is_relation = is_worded and 3 * len(middle) <= min(len(first), len(last))
    is_relation &= is_number(first).all() == is_number(last).all()
    if is_relation or (len(middle) <= len(last) and _overlap(first, last) > max(0.1, 3 * usual)):
        raise _other_ends(edges, "its middle column looks like a relation", columns, (0, 2))

    is_time = matches(first, _TIME).all() and not matches(middle, _TIME).all()
    is_numbered = is_number(first).all() and len(last) > 10
    if _overlap(middle, last) > max(3 * usual, 0.1 if is_time else 0.5 if is_numbered else 1):
        raise _other_ends(edges, f"its column {columns[0]} looks like times", columns, (1, 2))


def is_period(edges: Table, start: int) -> bool:
    """`from` and `to`, or `start` and `end`, may say when an edge held."""
    name, column = set(words(edges.names[start])), edges.columns[start]
    if not name & {"from", "start"} or pa.types.is_nested(column.type):
        return False
    times = _TIME if "start" in name else _CALENDAR  # Accounts have ids that look like seconds.
    starts = as_text(column[:_SAMPLED_ROWS])
    return bool(name & _TIME_WORDS or matches(starts, rf"{times}|(19|20)\d\d|").all())


def is_adjacency(frame: pd.DataFrame) -> bool:
    """Its rows and columns are the same nodes. Another matrix of mostly zeros is refused."""
    if frame.shape[1] < 3 or not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return False
    is_numbered = list(frame.columns) == list(range(frame.shape[1]))
    values = frame.head(max(frame.shape[1], _FEW_ROWS)).to_numpy(float, na_value=0)
    if len(frame) == frame.shape[1] == len(set(frame.index) & set(frame.columns)) and (
        not is_numbered or values.max() <= 1 or is_like_adjacency(sp.csr_array(values))
    ):
        return True
    if is_numbered and len(values) > 1 and values[:, :2].any(axis=1).mean() < 0.5:
        raise InputError(
            "The DataFrame looks like a matrix, and not like a row for each edge. Pass it as a "
            "SciPy sparse array, or name its ends with `source` and `target`."
        )
    return False


def require_bare_ids(codes: np.ndarray, ids: pa.Array, origin: str) -> None:
    """Printed pairs, as `(a, b)`, `edge(a, b).` or `a: b`, would make two nodes of each."""
    bare = ids
    if matches(ids[:1], _OPEN_CALL).any():
        bare = pc.replace_substring_regex(ids, rf"^{_OPEN_CALL}$|\.$", r"\1")
    if (bare := pc.utf8_trim(bare, _PUNCTUATION)).equals(ids):
        return
    sources, targets = (pa.array(end).unique() for end in codes.reshape(2, -1))
    bare_ends = (bare.take(end).unique() for end in (sources, targets))
    if _overlap(sources, targets) == 0 and _overlap(*bare_ends) > 0.1:
        examples = ids.take(codes[[0, len(codes) // 2]]).to_pylist()
        raise InputError(
            f"The sources and targets of {origin}, such as {listed(examples)}, share ids only "
            "without their punctuation. Save it with bare ids, or add `bipartite=True`."
        )


def warn_of_lists(ids: pa.Array, origin: str) -> None:
    """`Smith, Ann` is one id, unless such parts are mostly ids themselves."""
    cells = ids.filter(pc.match_substring_regex(ids, "[,;|]"))[:_FEW_ROWS].to_pylist()
    parts = [part.strip(_PUNCTUATION) for cell in cells for part in re.split("[,;|]", cell)]
    if parts and (positions_in(pa.array(parts), ids) >= 0).mean() > 0.5:
        log.warning(
            "Cells of %s, such as %s, look like lists of ids, and each becomes one node. If they "
            "are lists, give each edge a row of its own.",
            origin,
            listed(cells, 2),
        )


def _overlap(first: pa.Array, second: pa.Array) -> float:
    shared = np.count_nonzero(positions_in(first, second) >= 0)
    return shared / (len(first) + len(second) - shared)


def _other_ends(edges: Table, cause: str, columns: list[int], ends: tuple[int, int]) -> InputError:
    source, target = (columns[end] for end in ends)
    return InputError(
        f"{edges.origin} has no header, and {cause}. If so, add `source={source}` "
        f"`target={target}`. If not, add `source={columns[0]}` `target={columns[1]}`."
    )
